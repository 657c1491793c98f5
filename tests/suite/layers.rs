//! The library's modules import downwards only, in the order that docs/architecture.md shows.

use anyhow::{Context, Result};
use gl_cuda_tests::{Test, bare, programs};
use std::{fs, path::Path};

pub const TESTS: &[Test] =
    &[bare!(modules_import_only_from_the_layers_below), bare!(ring_names_no_transport)];

/// The modules of each layer, from the top down, as the page's diagram has them.
fn layers() -> Result<Vec<Vec<String>>> {
    let page = fs::read_to_string(xtask::root().join("docs/architecture.md"))?;
    let section = page.split("## Layers").nth(1).context("no section on layers")?;
    let diagram = section.split("```").nth(1).context("no diagram")?;
    let modules = |row: &str| {
        let (names, _job) = row.split_once('|')?;
        Some(names.split_whitespace().map(str::to_owned).collect())
    };
    Ok(diagram.lines().filter_map(modules).collect())
}

/// Each source file under `path`, with its code but not its comments.
fn sources(path: &Path) -> Result<Vec<(String, String)>> {
    if path.is_dir() {
        let nested: Result<Vec<_>> =
            fs::read_dir(path)?.map(|entry| sources(&entry?.path())).collect();
        return Ok(nested?.concat());
    }
    let text = fs::read_to_string(path)?;
    let is_code = |line: &&str| !line.trim_start().starts_with("//") && !line.contains("#[doc");
    Ok(vec![(path.display().to_string(), text.lines().filter(is_code).collect())])
}

/// The first name of each path that starts at the crate's root, also inside braces.
fn roots(code: &str) -> Vec<String> {
    let name = |text: &str| {
        let is_in_name = |c: &char| c.is_alphanumeric() || *c == '_';
        text.trim_start().chars().take_while(is_in_name).collect::<String>()
    };
    let mut found = Vec::new();
    for rest in code.split("crate::").skip(1) {
        found.push(name(rest));
        let mut depth = 0;
        for (index, character) in rest.char_indices() {
            match character {
                '{' => depth += 1,
                '}' => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                break;
            }
            if depth == 1 && matches!(character, '{' | ',') {
                found.push(name(&rest[index + 1..]));
            }
        }
    }
    found.retain(|name| !name.is_empty());
    found
}

fn modules_import_only_from_the_layers_below() -> Result<()> {
    programs::require_source()?;
    assert_eq!(roots("use crate::{a::{x, y}, B,}; crate::c::z()"), ["a", "B", "c"]);
    let layers = layers()?;
    let layer_of =
        |module: &str| layers.iter().position(|layer| layer.iter().any(|it| it == module));
    let mut imports = 0;
    for entry in fs::read_dir(xtask::root().join("crates/gl-cuda/src"))? {
        let path = entry?.path();
        let module = path.file_stem().context("no name")?.to_string_lossy();
        if module == "lib" {
            continue;
        }
        let own = layer_of(&module).with_context(|| format!("{module} is in no layer"))?;
        for (file, code) in sources(&path)? {
            assert!(!code.contains("super::super"), "{file} hides where an import comes from");
            for root in roots(&code).into_iter().filter(|root| *root != module) {
                let other = layer_of(&root)
                    .with_context(|| format!("{file} imports {root} through lib.rs"))?;
                assert!(other > own, "{file} imports from {root}, which is not below it");
                imports += 1;
            }
        }
    }
    assert!(imports > 100, "only {imports} imports were found");
    Ok(())
}

fn ring_names_no_transport() -> Result<()> {
    programs::require_source()?;
    for (file, code) in sources(&xtask::root().join("crates/gl-cuda/src/ring_core"))? {
        assert!(!code.contains("Transport"), "{file}");
    }
    Ok(())
}
