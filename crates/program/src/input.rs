//! Seeded inputs. They are made once, on the host, so that every backend gets the same bits.

use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::random::{Draws, Polar, mix, polar, unit};
use crate::{DType, HostTensor};

/// What a new tensor holds.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fill {
    Normal {
        mean: f64,
        std: f64,
    },
    Uniform {
        low: f64,
        high: f64,
    },
    Constant {
        value: f64,
    },
    Infinite {
        negative: bool,
    },
    /// `start`, and `step` more in each element than in the one before.
    Ramp {
        start: f64,
        step: f64,
    },
    /// An attention mask: 0 from `before` columns left of the diagonal to `after` columns right of
    /// it, and minus infinity elsewhere.
    Window {
        before: usize,
        after: usize,
    },
    /// What an uninitialised buffer may hold, made certain.
    Nan,
    /// Uninitialised. The oracle takes it for NaN, so no checked result may depend on it.
    Empty,
    /// Standard normal values, of which every `every`th is `with`.
    Spiked {
        every: usize,
        with: Special,
    },
    /// The values of [`Input::given`].
    Given,
}

/// Values that a case states. A worker gets them in a stream, and a hash covers them through the stream's name.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Given {
    pub tensor: Arc<HostTensor>,
    /// The file that they were read from.
    pub file: Option<PathBuf>,
}

/// A value that is not finite.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Special {
    Nan,
    Infinity,
    MinusInfinity,
}

impl Special {
    pub fn value(self) -> f32 {
        match self {
            Self::Nan => f32::NAN,
            Self::Infinity => f32::INFINITY,
            Self::MinusInfinity => f32::NEG_INFINITY,
        }
    }
}

impl Fill {
    pub const ZEROS: Self = Self::Constant { value: 0.0 };
    pub const ONES: Self = Self::Constant { value: 1.0 };

    pub const fn normal(std: f64) -> Self {
        Self::Normal { mean: 0.0, std }
    }

    /// The value of every element, or `None` for a fill that comes from a stream.
    pub fn constant(self) -> Option<f32> {
        match self {
            Self::Constant { value } => Some(value as f32),
            Self::Nan | Self::Empty => Some(f32::NAN),
            Self::Infinite { negative } => Some(if negative { f32::NEG_INFINITY } else { f32::INFINITY }),
            Self::Normal { .. } | Self::Uniform { .. } | Self::Ramp { .. } | Self::Window { .. } => None,
            Self::Spiked { .. } | Self::Given => None,
        }
    }

    /// `drawn` are the first of the stream's polar draws, if they are at hand.
    #[inline]
    fn element(self, stream: u64, drawn: &[Polar], index: usize, shape: &[usize]) -> f64 {
        let normal = |mean: f64, std: f64| {
            let [radius, cosine] = drawn.get(index).copied().unwrap_or_else(|| polar(stream, index));
            mean + std * radius * cosine
        };
        match self {
            Self::Normal { mean, std } => normal(mean, std),
            Self::Uniform { low, high } => low + (high - low) * unit(mix(stream, index as u64)),
            Self::Ramp { start, step } => start + step * index as f64,
            Self::Window { before, after } => {
                let back = |dim: usize| shape.len().checked_sub(dim).map_or(1, |dim| shape[dim]);
                let (row, column) = (index / back(1) % back(2), index % back(1));
                if (row.saturating_sub(before)..=row.saturating_add(after)).contains(&column) {
                    0.0
                } else {
                    f64::NEG_INFINITY
                }
            }
            Self::Spiked { every, with } if (index + 1).is_multiple_of(every) => with.value().into(),
            Self::Spiked { .. } => normal(0.0, 1.0),
            Self::Constant { value } => value,
            _ => self.constant().map_or(f64::NAN, f64::from),
        }
    }

    pub(crate) fn is_drawn(self) -> bool {
        matches!(self, Self::Normal { .. } | Self::Uniform { .. } | Self::Spiked { .. })
    }
}

/// A new tensor on the device.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    pub name: String,
    pub shape: Vec<usize>,
    pub dtype: DType,
    pub fill: Fill,
    /// The seeded stream whose first elements it copies. Inputs that share one hold the same
    /// values in memory of their own, so a large model needs only a small file.
    pub stream: String,
    /// With [`Fill::Given`].
    #[serde(skip)]
    pub given: Option<Given>,
}

impl Input {
    pub fn new(name: &str, shape: &[usize], dtype: DType, fill: Fill) -> Self {
        Self { name: name.into(), shape: shape.into(), dtype, fill, stream: name.into(), given: None }
    }

    /// With these very values, which came from `file` if there is one.
    pub fn of_values(name: &str, tensor: HostTensor, file: Option<PathBuf>) -> Self {
        let stream = format!("{} {}", tensor.dtype, crate::digest(&tensor.bytes));
        let input = Self::new(name, &tensor.shape, tensor.dtype, Fill::Given);
        Self { stream, given: Some(Given { tensor: tensor.into(), file }), ..input }
    }

    #[must_use]
    pub fn from_stream(self, stream: &str) -> Self {
        Self { stream: stream.into(), ..self }
    }

    #[must_use]
    pub fn with_shape(&self, shape: &[usize]) -> Self {
        Self { shape: shape.into(), ..self.clone() }
    }

    /// Where its stream's random numbers start, in a run with this seed.
    pub fn stream_seed(&self, seed: u64) -> u64 {
        self.stream.bytes().fold(mix(seed, 0), |state, byte| mix(state, byte.into()))
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// Its values, flat, in a run with this seed.
    pub fn values(&self, seed: u64) -> HostTensor {
        self.values_with(seed, &Draws::default())
    }

    /// The very same values, sooner if `draws` have been prepared for it.
    pub fn values_with(&self, seed: u64, draws: &Draws) -> HostTensor {
        /// The elements that one thread makes at a time.
        const PART: usize = 1 << 14;
        let stream = self.stream_seed(seed);
        let (count, dtype, drawn) = (self.elements(), self.dtype, draws.of(stream));
        if let Some(given) = &self.given {
            return HostTensor { dtype, shape: vec![count], bytes: given.tensor.bytes.clone() };
        }
        let element = |index: usize| self.fill.element(stream, drawn, index, &self.shape);
        let mut bytes = vec![0; count * dtype.bytes()];
        bytes.par_chunks_mut(PART * dtype.bytes()).enumerate().for_each(|(part, bytes)| {
            let indices = part * PART..count.min((part + 1) * PART);
            let shape = vec![indices.len()];
            let made = if DType::FLOATS.contains(&dtype) {
                HostTensor::from_values(dtype, shape, indices.map(|index| element(index) as f32))
            } else if dtype.is_complex() {
                // The imaginary parts are drawn after all of the real ones.
                let imaginary = |index| if self.fill.is_drawn() { element(count + index) } else { 0.0 };
                HostTensor::from_f64(
                    dtype,
                    shape,
                    indices.flat_map(|index| [element(index), imaginary(index)]),
                )
            } else if dtype == DType::Bool {
                HostTensor::from_f64(dtype, shape, indices.map(|index| f64::from(element(index) >= 0.5)))
            } else {
                HostTensor::from_f64(dtype, shape, indices.map(element))
            };
            bytes.copy_from_slice(&made.bytes);
        });
        HostTensor { dtype, shape: vec![count], bytes }
    }
}

impl Draws {
    /// Draws what [`Input::values_with`] will need of this input, within a bound on memory.
    pub fn prepare(&mut self, input: &Input, seed: u64) {
        if matches!(input.fill, Fill::Normal { .. } | Fill::Spiked { .. }) {
            self.draw(input.stream_seed(seed), input.elements());
        }
    }
}
