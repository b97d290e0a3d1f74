use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::UnknownName;

/// Shown as the name of its package.
#[derive(Debug, Display, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Framework {
    Torch,
    Candle,
    Wgpu,
}

macro_rules! backends {
    ($($variant:ident $name:literal $framework:ident,)*) => {
        /// A framework on a kind of device.
        #[derive(Debug, Display, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema, VariantArray)]
        #[non_exhaustive]
        pub enum Backend {
            $(#[serde(rename = $name)] #[strum(serialize = $name)] $variant,)*
        }

        impl Backend {
            pub fn framework(self) -> Framework {
                match self { $(Self::$variant => Framework::$framework,)* }
            }
        }
    };
}

backends! {
    TorchCpu "torch:cpu" Torch,
    TorchMps "torch:mps" Torch,
    TorchXpu "torch:xpu" Torch,
    TorchCuda "torch:cuda" Torch,
    TorchRocm "torch:rocm" Torch,
    TorchDirectMl "torch:directml" Torch,
    CandleCpu "candle:cpu" Candle,
    CandleMetal "candle:metal" Candle,
    CandleCuda "candle:cuda" Candle,
    WgpuVulkan "wgpu:vulkan" Wgpu,
    WgpuMetal "wgpu:metal" Wgpu,
    WgpuDx12 "wgpu:dx12" Wgpu,
}

impl Backend {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The backend of this name, or all those of a framework that is named alone.
    pub fn matching(name: &str) -> Result<Vec<Self>, UnknownName> {
        let wanted = name.trim().to_lowercase();
        let matches = |backend: &Self| {
            let own = backend.to_string();
            own == wanted || own.split(':').next() == Some(&wanted)
        };
        let found: Vec<Self> = Self::ALL.iter().copied().filter(matches).collect();
        if found.is_empty() { Err(UnknownName::new("backend", name, Self::ALL)) } else { Ok(found) }
    }
}
