use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use strum::VariantArray;

use crate::UnknownName;

/// A name goes into paths, pages and programs as it is, so it has only plain characters.
const NAME: &str = "^[a-z][a-z0-9_-]{0,31}:[a-z0-9][a-z0-9_-]{0,31}$";

fn is_plain(part: &str) -> bool {
    part.len() <= 32
        && part.starts_with(|c: char| c.is_ascii_alphanumeric())
        && part.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-'))
}

/// A name that has no variant of its own. It is kept once, for the life of the process.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Interned(&'static str);

impl Interned {
    fn new(name: &str) -> Self {
        static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
        let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = names.get(name).copied().unwrap_or_else(|| String::from(name).leak());
        names.insert(kept);
        Self(kept)
    }
}

/// Shown as the name of its package.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Framework {
    Torch,
    Candle,
    Wgpu,
    Other(Interned),
}

impl Framework {
    fn name(self) -> &'static str {
        match self {
            Self::Torch => "torch",
            Self::Candle => "candle",
            Self::Wgpu => "wgpu",
            Self::Other(name) => name.0,
        }
    }
}

impl fmt::Display for Framework {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

macro_rules! backends {
    ($($variant:ident $name:literal,)*) => {
        /// A framework on a kind of device, named `framework:device`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Backend {
            $($variant,)*
            /// Any other. It is made by parsing its name.
            Other(Interned),
        }

        impl Backend {
            /// Those that have a variant. The list is frozen: `faultline-adapters` has what a build can run.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Other(name) => name.0,
                }
            }
        }
    };
}

backends! {
    TorchCpu "torch:cpu",
    TorchMps "torch:mps",
    TorchXpu "torch:xpu",
    TorchCuda "torch:cuda",
    TorchRocm "torch:rocm",
    TorchDirectMl "torch:directml",
    CandleCpu "candle:cpu",
    CandleMetal "candle:metal",
    CandleCuda "candle:cuda",
    WgpuVulkan "wgpu:vulkan",
    WgpuMetal "wgpu:metal",
    WgpuDx12 "wgpu:dx12",
}

impl Backend {
    fn parts(self) -> (&'static str, &'static str) {
        self.name().split_once(':').expect("a name is checked as it is parsed")
    }

    pub fn framework(self) -> Framework {
        let name = self.parts().0;
        let known = [Framework::Torch, Framework::Candle, Framework::Wgpu];
        known.into_iter().find(|own| own.name() == name).unwrap_or(Framework::Other(Interned(name)))
    }

    /// What follows the colon.
    pub fn device(self) -> &'static str {
        self.parts().1
    }

    /// Of [`Self::ALL`], the backend of this name, or all those of a framework that is named alone.
    pub fn matching(name: &str) -> Result<Vec<Self>, UnknownName> {
        let found: Vec<Self> = Self::ALL.iter().copied().filter(|own| own.answers_to(name)).collect();
        if found.is_empty() { Err(UnknownName::new("backend", name, Self::ALL)) } else { Ok(found) }
    }

    /// Whether a user who typed this means it, or its whole framework.
    pub fn answers_to(self, typed: &str) -> bool {
        [self.name(), self.parts().0].iter().any(|own| own.eq_ignore_ascii_case(typed.trim()))
    }
}

impl VariantArray for Backend {
    const VARIANTS: &'static [Self] = Self::ALL;
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Takes any well-formed name, whether or not this build can run it.
impl FromStr for Backend {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        let is_well_formed = |(framework, device): (&str, &str)| {
            framework.starts_with(char::is_alphabetic) && is_plain(framework) && is_plain(device)
        };
        match Self::ALL.iter().find(|own| own.name() == name) {
            Some(&known) => Ok(known),
            None if name.split_once(':').is_some_and(is_well_formed) => Ok(Self::Other(Interned::new(name))),
            None => Err(UnknownName::new("backend", name, Self::ALL)),
        }
    }
}

impl Serialize for Backend {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Backend {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Name;
        impl de::Visitor<'_> for Name {
            type Value = Backend;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a backend, as framework:device in lower case")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Backend, E> {
                name.parse().map_err(|_| E::invalid_value(de::Unexpected::Str(name), &self))
            }
        }
        deserializer.deserialize_str(Name)
    }
}

impl JsonSchema for Backend {
    fn schema_name() -> Cow<'static, str> {
        "Backend".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A framework on a kind of device, named `framework:device`. The list is open.",
            "type": "string",
            "anyOf": [{"enum": Self::ALL}, {"pattern": NAME}],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_plain_name_is_a_backend_and_the_schema_agrees() {
        let (schema, long) = (regex_lite::Regex::new(NAME).unwrap(), format!("torch:{}", "x".repeat(33)));
        for (name, framework) in [("torch:cpu", "torch"), ("torch:npu", "torch"), ("mlx:gpu", "mlx")] {
            let backend: Backend = serde_json::from_value(name.into()).unwrap();
            assert_eq!(serde_json::to_value(backend).unwrap(), name);
            assert_eq!((backend.framework().to_string(), name.parse()), (framework.into(), Ok(backend)));
            assert!(schema.is_match(name));
        }
        assert_eq!("torch:cpu".parse(), Ok(Backend::TorchCpu));
        assert_eq!("torch:npu".parse().map(Backend::framework), Ok(Framework::Torch));
        for bad in ["torch", "torch:", ":cpu", "1:a", "Torch:cpu", "torch:cuda:0", "a:../b", "a:<b>", &long] {
            assert!(bad.parse::<Backend>().is_err() && !schema.is_match(bad), "{bad}");
        }
    }
}
