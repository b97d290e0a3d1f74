use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;
use half::{bf16, f16};

use crate::DType;

/// A contiguous tensor in host memory, as little-endian bytes.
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
        };
        Self { dtype, shape, bytes }
    }

    /// The first `count` values. It is several times quicker than [`Self::values`].
    pub fn first_values(&self, count: usize) -> Vec<f32> {
        let bytes = &self.bytes[..self.bytes.len().min(count * self.dtype.bytes())];
        let halves = bytes.as_chunks::<2>().0.iter().copied();
        match self.dtype {
            DType::F32 => bytes.as_chunks::<4>().0.iter().copied().map(f32::from_le_bytes).collect(),
            DType::F16 => halves.map(f16::from_le_bytes).collect::<Vec<_>>().to_f32_vec(),
            DType::Bf16 => halves.map(|half| bf16::from_le_bytes(half).to_f32()).collect(),
        }
    }

    pub fn values(&self) -> impl Iterator<Item = f32> {
        self.bytes.chunks_exact(self.dtype.bytes()).map(|b| match self.dtype {
            DType::F32 => f32::from_le_bytes([b[0], b[1], b[2], b[3]]),
            DType::F16 => f16::from_le_bytes([b[0], b[1]]).to_f32(),
            DType::Bf16 => bf16::from_le_bytes([b[0], b[1]]).to_f32(),
        })
    }
}
