//! What a case file may ask for. One that asks for more is refused before anything runs.

pub const FILE_BYTES: u64 = 1 << 20;
/// Of blocks inside blocks.
pub const NESTING: usize = 4;
/// In one case, as written.
pub const STEPS: usize = 1000;
/// In one file.
pub const CASES: usize = 100;
/// Of any one step, with all the loops around it.
pub const REPEATS: u64 = 10_000;
/// Of one tensor.
pub const ELEMENTS: u64 = 1 << 32;
pub const SECONDS: f64 = 600.0;
/// Of a safetensors file, and of the values of an input that a case states.
pub(crate) const TENSOR_FILE_BYTES: u64 = 2 << 30;
