//! Lists `cases/` and `swept/` for `include_str!`, so that a new file there needs no other change.

use std::path::Path;
use std::{env, fs};

fn main() -> std::io::Result<()> {
    for folder in ["cases", "swept"] {
        println!("cargo::rerun-if-changed={folder}");
        let mut names: Vec<String> =
            fs::read_dir(folder)?.flatten().filter_map(|file| file.file_name().into_string().ok()).collect();
        names.retain(|name| !name.starts_with('.') && (name.ends_with(".toml") || name.ends_with(".py")));
        names.sort();
        let entry = |name: &String| {
            format!(
                "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/{folder}/\", {name:?}))),\n"
            )
        };
        let list = Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join(format!("{folder}.rs"));
        fs::write(list, format!("&[{}]", names.iter().map(entry).collect::<String>()))?;
    }
    Ok(())
}
