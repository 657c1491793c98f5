//! Makes `gl_cuda.h` from the crate's source, with cbindgen.

use super::source;
use anyhow::{Error, Result, ensure};
use std::{collections::BTreeSet, fs};

const HEADER: &str = "include/gl_cuda.h";

fn generate() -> Result<String> {
    let config = cbindgen::Config::from_file(source("cbindgen.toml")).map_err(Error::msg)?;
    let builder = cbindgen::Builder::new().with_config(config).with_src(source("src/lib.rs"));
    let mut text = Vec::new();
    builder.generate()?.write(&mut text);
    Ok(String::from_utf8(text)?)
}

pub fn write() -> Result<()> {
    Ok(fs::write(source(HEADER), generate()?)?)
}

pub fn check() -> Result<()> {
    let is_fresh = fs::read_to_string(source(HEADER))? == generate()?;
    ensure!(is_fresh, "gl_cuda.h is out of date; run `cargo xtask c-header`");
    Ok(())
}

/// The names of the functions that it declares.
pub fn functions() -> Result<BTreeSet<String>> {
    let declaration = regex::Regex::new(r"(?m)^\w.*\b(glcuda_\w+)\(")?;
    let text = fs::read_to_string(source(HEADER))?;
    Ok(declaration.captures_iter(&text).map(|found| found[1].to_owned()).collect())
}
