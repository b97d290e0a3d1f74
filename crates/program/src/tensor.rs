use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;
use half::{bf16, f16};

use crate::DType;
use crate::dtype::Encoding;

/// A contiguous tensor in host memory, as little-endian bytes.
///
/// A complex element counts as two values, its real and its imaginary part.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostTensor {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl HostTensor {
    /// Rounds `values` to `dtype`.
    pub fn from_values(dtype: DType, shape: Vec<usize>, values: impl IntoIterator<Item = f32>) -> Self {
        let values = values.into_iter();
        let bytes = match dtype {
            DType::F32 => values.map(f32::to_le_bytes).collect::<Vec<_>>().into_flattened(),
            DType::F16 => {
                let halves = Vec::<f16>::from_f32_slice(&values.collect::<Vec<_>>());
                halves.into_iter().map(f16::to_le_bytes).collect::<Vec<_>>().into_flattened()
            }
            DType::Bf16 => {
                values.map(|value| bf16::from_f32(value).to_le_bytes()).collect::<Vec<_>>().into_flattened()
            }
            _ => return Self::from_f64(dtype, shape, values.map(f64::from)),
        };
        Self { dtype, shape, bytes }
    }

    /// Rounds `values` to `dtype`, once.
    pub fn from_f64(dtype: DType, shape: Vec<usize>, values: impl IntoIterator<Item = f64>) -> Self {
        let values = values.into_iter().map(|value| dtype.nearest(value));
        let bytes = match (dtype.encoding(), part_bytes(dtype)) {
            (Encoding::Signed | Encoding::Unsigned | Encoding::Bool, size) => {
                values.flat_map(|value| (value as i64).to_le_bytes().into_iter().take(size)).collect()
            }
            (Encoding::Real(float), 1) => values.map(|value| float.encode(value)).collect(),
            (_, 2) => {
                return Self::from_values(dtype, shape, values.map(|value| value as f32).collect::<Vec<_>>());
            }
            (_, 4) => values.flat_map(|value| (value as f32).to_le_bytes()).collect(),
            _ => values.flat_map(f64::to_le_bytes).collect(),
        };
        Self { dtype, shape, bytes }
    }

    /// The first `count` values. It is several times quicker than [`Self::values`].
    pub fn first_values(&self, count: usize) -> Vec<f32> {
        let bytes = &self.bytes[..self.bytes.len().min(count.saturating_mul(part_bytes(self.dtype)))];
        let halves = bytes.as_chunks::<2>().0.iter().copied();
        match self.dtype {
            DType::F32 => bytes.as_chunks::<4>().0.iter().copied().map(f32::from_le_bytes).collect(),
            DType::F16 => halves.map(f16::from_le_bytes).collect::<Vec<_>>().to_f32_vec(),
            DType::Bf16 => halves.map(|half| bf16::from_le_bytes(half).to_f32()).collect(),
            _ => self.values().take(count).collect(),
        }
    }

    /// As the nearest f32, which loses the digits of a wider dtype.
    pub fn values(&self) -> impl Iterator<Item = f32> {
        self.bytes.chunks_exact(part_bytes(self.dtype)).map(|part| value(self.dtype, part) as f32)
    }

    /// Exact, but for an i64 past 2^53.
    pub fn to_f64(&self) -> Vec<f64> {
        if DType::FLOATS.contains(&self.dtype) {
            return self.first_values(usize::MAX).into_iter().map(f64::from).collect();
        }
        self.bytes.chunks_exact(part_bytes(self.dtype)).map(|part| value(self.dtype, part)).collect()
    }

    /// `None` unless the dtype is an integer or a boolean.
    pub fn to_i64(&self) -> Option<Vec<i64>> {
        let whole = self.bytes.chunks_exact(self.dtype.bytes()).map(|bytes| integer(self.dtype, bytes));
        self.dtype.is_exact().then(|| whole.collect())
    }
}

fn part_bytes(dtype: DType) -> usize {
    dtype.bytes() >> u32::from(dtype.is_complex())
}

fn integer(dtype: DType, bytes: &[u8]) -> i64 {
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte));
    let spare = 64 - 8 * bytes.len();
    match dtype.encoding() {
        Encoding::Signed => bits << spare >> spare,
        Encoding::Bool => (bits != 0).into(),
        _ => bits,
    }
}

fn value(dtype: DType, part: &[u8]) -> f64 {
    match (dtype.encoding(), part) {
        (Encoding::Signed | Encoding::Unsigned | Encoding::Bool, _) => integer(dtype, part) as f64,
        (Encoding::Real(float), &[byte]) => float.decode(byte),
        (_, &[low, high]) if dtype == DType::F16 => f16::from_le_bytes([low, high]).to_f64(),
        (_, &[low, high]) => bf16::from_le_bytes([low, high]).to_f64(),
        (_, &[a, b, c, d]) => f32::from_le_bytes([a, b, c, d]).into(),
        _ => f64::from_le_bytes(part.try_into().expect("eight bytes")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_dtype_keeps_the_values_that_it_can_hold() {
        for &dtype in DType::ALL {
            let values = [0.0, 1.0, -3.0, 0.3, 100.0, 1e-3].map(|value| dtype.nearest(value));
            let tensor = HostTensor::from_f64(dtype, vec![6 >> u32::from(dtype.is_complex())], values);
            assert_eq!(tensor.bytes.len(), tensor.shape[0] * dtype.bytes(), "{dtype}");
            assert_eq!(tensor.to_f64(), values, "{dtype}");
        }
        let large =
            HostTensor { dtype: DType::I64, shape: vec![1], bytes: (i64::MIN + 1).to_le_bytes().into() };
        assert_eq!(large.to_i64(), Some(vec![i64::MIN + 1]));
    }
}
