//! Finds the kernels in preprocessed CUDA C++, and refuses what the simulator cannot run.
//!
//! The preprocessor has already dealt with comments, macros, `#if` and line endings.

use anyhow::{Result, bail};
use regex::Regex;

/// An `extern "C"` kernel.
#[derive(PartialEq)]
pub struct Kernel {
    /// Its name in PTX.
    pub name: String,
    /// Its name in C++, with its namespaces.
    pub path: String,
}

/// What a pair of braces means for the declarations within.
#[derive(Clone, Default)]
struct Scope {
    namespaces: String,
    is_extern_c: bool,
}

impl Scope {
    /// The scope that a brace opens after `tokens`.
    fn enter(&self, tokens: &[&str]) -> Self {
        let mut inner = self.clone();
        match tokens {
            ["extern", language] => inner.is_extern_c = *language == "\"C\"",
            ["namespace", name @ ..] if !name.is_empty() => {
                inner.namespaces += &format!("::{}", name.concat());
            }
            _ => {}
        }
        inner
    }

    /// The kernel that `tokens` declare, if they stand before the parameters of one.
    fn kernel(&self, tokens: &[&str]) -> Option<Kernel> {
        let is_extern_c = self.is_extern_c || tokens.contains(&"\"C\"");
        let name = tokens.last()?;
        let is_kernel = is_extern_c && tokens.contains(&"__global__");
        is_kernel.then(|| Kernel {
            name: name.to_string(),
            path: format!("{}::{name}", self.namespaces),
        })
    }
}

/// Why the simulator cannot run a file with this token, if it cannot.
fn obstacle(token: &str) -> Option<&'static str> {
    const COOPERATION: &[&str] = &[
        "__shared__",
        "__syncthreads",
        "__syncwarp",
        "__shfl",
        "__ballot",
        "__all_sync",
        "__any_sync",
        "__activemask",
        "__match_",
        "__reduce_",
        "cooperative_groups",
    ];
    match token {
        "asm" | "__asm" | "__asm__" => Some("it cannot run inline PTX"),
        "<<<" => Some("it takes only device code. Put host code under `#ifndef __CUDA_ARCH__`"),
        _ if COOPERATION.iter().any(|start| token.starts_with(start)) => Some(
            "it runs one thread after another, so threads cannot work together. This needs a GPU",
        ),
        _ => None,
    }
}

/// The kernels of a preprocessed file.
pub fn kernels(source: &str) -> Result<Vec<Kernel>> {
    let line_marker = Regex::new(r#"^# (\d+) "(.*)"(.*)"#)?;
    // A string, a number, a character, a name, a launch, or any other sign.
    let token = Regex::new(r#""(\\.|[^"\\])*"|\d[\w']*|'(\\.|[^'\\])*'|\w+|<<<|\S"#)?;
    let mut kernels = Vec::new();
    let mut scope = Scope::default();
    let mut outer_scopes = Vec::new();
    let mut declaration = Vec::new();
    let mut file = "";
    let mut next_line = 1;
    let mut is_system_header = false;

    for text in source.lines() {
        if let Some((_, [line, name, flags])) = line_marker.captures(text).map(|it| it.extract()) {
            next_line = line.parse()?;
            file = name;
            is_system_header = flags.contains('3');
            continue;
        }
        let line = next_line;
        next_line += 1;
        if is_system_header || text.starts_with('#') {
            continue;
        }
        for token in token.find_iter(text).map(|it| it.as_str()) {
            if let Some(reason) = obstacle(token) {
                bail!("{file}:{line}: the simulator cannot run `{token}`: {reason}.");
            }
            match token {
                "{" => {
                    let inner = scope.enter(&declaration);
                    outer_scopes.push(std::mem::replace(&mut scope, inner));
                    declaration.clear();
                }
                "}" => {
                    scope = outer_scopes.pop().unwrap_or_default();
                    declaration.clear();
                }
                ";" => declaration.clear(),
                "(" if opens_parameters(&declaration) => {
                    // A kernel may be declared before it is defined.
                    let kernel = scope.kernel(&declaration).filter(|it| !kernels.contains(it));
                    kernels.extend(kernel);
                    declaration.clear();
                }
                _ => declaration.push(token),
            }
        }
    }
    Ok(kernels)
}

/// Whether a parenthesis after `tokens` opens a list of parameters, and not a part of an attribute.
fn opens_parameters(tokens: &[&str]) -> bool {
    let count = |sign| tokens.iter().filter(|&&token| token == sign).count();
    tokens.last() != Some(&"__attribute__") && count("(") <= count(")")
}
