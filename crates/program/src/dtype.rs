//! The one table of dtypes. Every other spelling of one, the Python worker's too, comes from here.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::float::{Float, Top};

/// What a dtype's bits stand for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Encoding {
    Real(Float),
    /// Two of these, the real part first.
    Complex(Float),
    Signed,
    Unsigned,
    Bool,
}

struct Facts {
    bytes: usize,
    encoding: Encoding,
    torch: &'static str,
    aliases: &'static [&'static str],
}

macro_rules! dtypes {
    ($($(#[$mark:meta])* $variant:ident $bytes:literal $encoding:expr, $torch:literal $aliases:expr;)*) => {
        /// The element type of a tensor.
        #[derive(Debug, Display, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "lowercase")]
        #[strum(serialize_all = "lowercase")]
        #[non_exhaustive]
        pub enum DType {
            $($(#[$mark])* $variant,)*
        }

        impl DType {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            fn facts(self) -> Facts {
                use Encoding::*;
                match self {
                    $(Self::$variant => Facts { bytes: $bytes, encoding: $encoding, torch: $torch, aliases: &$aliases },)*
                }
            }
        }
    };
}

const SINGLE: Float = Float::new(8, 23, Top::Infinity);
const DOUBLE: Float = Float::new(11, 52, Top::Infinity);

dtypes! {
    #[default]
    F32 4 Real(SINGLE), "float32" ["fp32", "float"];
    F16 2 Real(Float::new(5, 10, Top::Infinity)), "float16" ["fp16", "half"];
    Bf16 2 Real(Float::new(8, 7, Top::Infinity)), "bfloat16" [];
    F64 8 Real(DOUBLE), "float64" ["fp64", "double"];
    F8e4m3 1 Real(Float::new(4, 3, Top::Nan)), "float8_e4m3fn" ["f8e4m3fn", "f8_e4m3"];
    F8e5m2 1 Real(Float::new(5, 2, Top::Infinity)), "float8_e5m2" ["f8_e5m2"];
    F8e4m3fnuz 1 Real(Float::new(4, 3, Top::Number)), "float8_e4m3fnuz" ["f8_e4m3fnuz"];
    F8e5m2fnuz 1 Real(Float::new(5, 2, Top::Number)), "float8_e5m2fnuz" ["f8_e5m2fnuz"];
    I8 1 Signed, "int8" [];
    I16 2 Signed, "int16" ["short"];
    I32 4 Signed, "int32" ["int"];
    I64 8 Signed, "int64" ["long"];
    U8 1 Unsigned, "uint8" [];
    Bool 1 Bool, "bool" [];
    C64 8 Complex(SINGLE), "complex64" ["cfloat"];
    C128 16 Complex(DOUBLE), "complex128" ["cdouble"];
}

impl DType {
    /// Those in which steps compute, and which a scenario has unless it names others.
    pub const FLOATS: [Self; 3] = [Self::F32, Self::F16, Self::Bf16];

    /// Accepts the spellings that frameworks and their users write, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let name = name.trim_start_matches("torch.");
        let is_called = |dtype: &Self| {
            dtype.torch_name() == name || dtype.facts().aliases.contains(&name) || dtype.to_string() == name
        };
        Self::ALL.iter().copied().find(is_called)
    }

    /// What follows `torch.` in its name.
    pub fn torch_name(self) -> &'static str {
        self.facts().torch
    }

    /// Its name in a safetensors file. That format lacks c128, which travels as pairs of f64.
    pub fn safetensors_name(self) -> String {
        if self == Self::C128 { "F64".into() } else { self.to_string().replace("f8", "f8_").to_uppercase() }
    }

    pub fn bytes(self) -> usize {
        self.facts().bytes
    }

    pub(crate) fn encoding(self) -> Encoding {
        self.facts().encoding
    }

    fn float(self) -> Option<Float> {
        match self.encoding() {
            Encoding::Real(float) | Encoding::Complex(float) => Some(float),
            Encoding::Signed | Encoding::Unsigned | Encoding::Bool => None,
        }
    }

    /// Whether it is an integer or a boolean, which is never rounded.
    pub fn is_exact(self) -> bool {
        self.float().is_none()
    }

    pub fn is_complex(self) -> bool {
        matches!(self.encoding(), Encoding::Complex(_))
    }

    pub fn has_infinity(self) -> bool {
        self.float().is_some_and(Float::has_infinity)
    }

    /// The nearest value that this type can hold.
    pub fn round(self, value: f32) -> f32 {
        match self {
            Self::F32 => value,
            Self::F16 => f16::from_f32(value).to_f32(),
            Self::Bf16 => bf16::from_f32(value).to_f32(),
            _ => self.nearest(value.into()) as f32,
        }
    }

    /// [`Self::round`] for any f64. Past its range a float gives infinity, or NaN if it has none, and an
    /// integer its last value.
    pub fn nearest(self, value: f64) -> f64 {
        let half_range = || (1_u64 << (8 * self.bytes() - 1)) as f64;
        match self.encoding() {
            Encoding::Real(DOUBLE) | Encoding::Complex(DOUBLE) => value,
            Encoding::Real(SINGLE) | Encoding::Complex(SINGLE) => (value as f32).into(),
            Encoding::Real(float) | Encoding::Complex(float) => float.nearest(value),
            Encoding::Signed => value.round_ties_even().clamp(-half_range(), half_range() - 1.0),
            Encoding::Unsigned => value.round_ties_even().clamp(0.0, 2.0 * half_range() - 1.0),
            Encoding::Bool => f64::from(u8::from(value != 0.0)),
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
            Self::Bf16 => values.iter_mut().for_each(|value| *value = Self::Bf16.round(*value)),
            _ => values.iter_mut().for_each(|value| *value = self.round(*value)),
        }
    }

    /// The positive values that have full precision.
    pub fn normal_range(self) -> std::ops::RangeInclusive<f64> {
        self.float().map_or_else(|| 1.0..=self.nearest(f64::MAX), |float| float.smallest()..=float.largest())
    }

    /// The largest relative error of one rounding; 0 for an exact type.
    pub fn unit_roundoff(self) -> f64 {
        self.float().map_or(0.0, Float::unit_roundoff)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_names_one_dtype() {
        for &dtype in DType::ALL {
            let own = [dtype.to_string(), format!("Torch.{}", dtype.torch_name())];
            for name in own.iter().map(String::as_str).chain(dtype.facts().aliases.iter().copied()) {
                assert_eq!(DType::from_name(name), Some(dtype), "{name}");
            }
        }
    }

    #[test]
    fn the_ranges_are_those_of_the_formats() {
        use DType::*;
        for (dtype, smallest, largest) in [
            (F64, f64::MIN_POSITIVE, f64::MAX),
            (C64, f32::MIN_POSITIVE.into(), f32::MAX.into()),
            (F16, f16::MIN_POSITIVE.to_f64(), 65504.0),
            (Bf16, bf16::MIN_POSITIVE.to_f64(), bf16::MAX.to_f64()),
            (F8e4m3, 0.015625, 448.0),
            (F8e5m2, 0.5_f64.powi(14), 57344.0),
            (F8e4m3fnuz, 0.0078125, 240.0),
            (F8e5m2fnuz, 0.5_f64.powi(15), 57344.0),
            (I8, 1.0, 127.0),
            (U8, 1.0, 255.0),
        ] {
            assert_eq!(dtype.normal_range(), smallest..=largest, "{dtype}");
        }
    }

    #[test]
    fn rounding_by_the_table_agrees_with_the_library() {
        for value in (0..200_000).map(|draw| f32::from_bits(crate::mix(1, draw) as u32)) {
            for dtype in DType::FLOATS.into_iter().filter(|_| !value.is_nan()) {
                assert_eq!(dtype.nearest(value.into()), f64::from(dtype.round(value)), "{value} in {dtype}");
            }
        }
    }
}
