use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

/// The element type of a tensor.
#[derive(
    Debug,
    Display,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum DType {
    #[default]
    F32,
    F16,
    Bf16,
}

impl DType {
    pub const FLOATS: [Self; 3] = [Self::F32, Self::F16, Self::Bf16];

    /// Accepts the spellings that frameworks and their users write, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        match name.to_lowercase().trim_start_matches("torch.") {
            "f32" | "fp32" | "float32" | "float" => Some(Self::F32),
            "f16" | "fp16" | "float16" | "half" => Some(Self::F16),
            "bf16" | "bfloat16" => Some(Self::Bf16),
            _ => None,
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
        }
    }

    /// The nearest value that this type can hold.
    pub fn round(self, value: f32) -> f32 {
        match self {
            Self::F32 => value,
            Self::F16 => f16::from_f32(value).to_f32(),
            Self::Bf16 => bf16::from_f32(value).to_f32(),
        }
    }

    /// [`Self::round`] for each, several times quicker.
    pub fn round_all(self, values: &mut [f32]) {
        match self {
            Self::F32 => {}
            Self::F16 => values.chunks_mut(256).for_each(|values| {
                let halves = &mut [f16::ZERO; 256][..values.len()];
                halves.convert_from_f32_slice(values);
                halves.convert_to_f32_slice(values);
            }),
            Self::Bf16 => values.iter_mut().for_each(|value| *value = self.round(*value)),
        }
    }

    /// The positive values that have full precision.
    pub fn normal_range(self) -> std::ops::RangeInclusive<f64> {
        match self {
            Self::F32 => f32::MIN_POSITIVE.into()..=f32::MAX.into(),
            Self::F16 => f16::MIN_POSITIVE.to_f64()..=f16::MAX.to_f64(),
            Self::Bf16 => bf16::MIN_POSITIVE.to_f64()..=bf16::MAX.to_f64(),
        }
    }

    /// The largest relative error of one rounding.
    pub fn unit_roundoff(self) -> f64 {
        match self {
            Self::F32 => f64::from(f32::EPSILON) / 2.0,
            Self::F16 => f16::EPSILON.to_f64() / 2.0,
            Self::Bf16 => bf16::EPSILON.to_f64() / 2.0,
        }
    }
}
