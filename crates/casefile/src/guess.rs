//! What a script's text suggests that it needs.

use faultline_scenario::Script;

/// Installed for a script that imports them. No other import is taken for a package's name, since
/// that would install whatever a stranger has published under it.
const KNOWN: [&str; 7] =
    ["accelerate", "diffusers", "einops", "peft", "safetensors", "scipy", "transformers"];

pub fn imported(scripts: &[&Script]) -> Vec<String> {
    let imports = |package: &&str| {
        let lines = scripts.iter().flat_map(|script| script.source.lines()).map(str::trim);
        let modules = lines.filter_map(|line| {
            line.strip_prefix("import ").or_else(|| line.strip_prefix("from ")?.split(' ').next())
        });
        modules
            .flat_map(|modules| modules.split(','))
            .any(|module| module.trim().split(['.', ' ', ';']).next() == Some(package))
    };
    KNOWN.into_iter().filter(imports).map(str::to_owned).collect()
}

/// A guess, for lists and for a script that fails before it gets that far.
pub fn seems_to_call(script: &Script, function: &str) -> bool {
    script.source.lines().map(str::trim_start).filter(|line| !line.starts_with('#')).any(|line| {
        line.contains(&format!("faultline.{function}"))
            || (line.starts_with("from faultline import") && line.contains(function))
    })
}
