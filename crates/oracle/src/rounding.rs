//! The unit in which errors are allowed.

use faultline_program::DType;

/// The allowed error, in multiples of the honest one.
pub const MULTIPLE: f64 = 4.0;

/// The relative error that any op may make in this dtype.
pub fn rounding(dtype: DType) -> f64 {
    let roundings = match dtype {
        // WGSL, Metal and CUDA all allow their f32 division, root and exponential a few units in the last
        // place, where the honest implementation rounds correctly.
        DType::F32 | DType::C64 => 8.0,
        // The truth is no wider, and has roundings of its own.
        DType::F64 | DType::C128 => 1024.0,
        // Four whole roundings of a float8 are up to half of the value.
        _ if dtype.bytes() == 1 => 0.5,
        _ => 1.0,
    };
    roundings * dtype.unit_roundoff()
}
