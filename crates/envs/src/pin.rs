use std::fmt;
use std::str::FromStr;

use pep440_rs::Version;

/// One release of a package, written `NAME==VERSION`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pin {
    pub package: String,
    pub version: Version,
}

/// The name by which an index knows a package, or `None` if it cannot be one.
pub fn normalise(name: &str) -> Option<String> {
    let words: Vec<&str> = name.trim().split(['-', '_', '.']).collect();
    let plain =
        words.iter().all(|word| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    plain.then(|| words.join("-").to_lowercase())
}

impl FromStr for Pin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let form = "write PACKAGE==VERSION, as in accelerate==0.31.0";
        let (name, version) = text.split_once("==").ok_or(form)?;
        let package = normalise(name).ok_or_else(|| format!("`{name}` is not a package's name; {form}"))?;
        let version = version.trim().parse().map_err(|_| format!("`{version}` is not a version; {form}"))?;
        Ok(Self { package, version })
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}=={}", self.package, self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_is_normalised_and_nothing_else_passes_for_one() {
        assert_eq!(
            "Torch_DirectML == 0.2.5.dev240914".parse::<Pin>().unwrap().to_string(),
            "torch-directml==0.2.5.dev240914"
        );
        for bad in ["torch", "torch=2.0", "torch>=2", "==1", "--index==1", "../x==1", "torch==two"] {
            assert!(bad.parse::<Pin>().is_err(), "{bad}");
        }
    }
}
