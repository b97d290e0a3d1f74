//! Lists `cases/` for `include_str!`, so that a new file there needs no other change.

use std::path::Path;
use std::{env, fs};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=cases");
    let mut names: Vec<String> =
        fs::read_dir("cases")?.flatten().filter_map(|file| file.file_name().into_string().ok()).collect();
    names.retain(|name| !name.starts_with('.') && (name.ends_with(".toml") || name.ends_with(".py")));
    names.sort();
    let entries: String = names
        .iter()
        .map(|name| {
            format!(
                "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/cases/\", {name:?}))),\n"
            )
        })
        .collect();
    fs::write(
        Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("cases.rs"),
        format!("&[{entries}]"),
    )
}
