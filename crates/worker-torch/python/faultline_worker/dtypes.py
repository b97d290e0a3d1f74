"""Each dtype's name in torch and in a safetensors file. A test of `install.rs` writes this table out."""

# Those in which steps compute.
FLOATS = ("f32", "f16", "bf16")
TABLE = {
    "f32": ("float32", "F32"),
    "f16": ("float16", "F16"),
    "bf16": ("bfloat16", "BF16"),
    "f64": ("float64", "F64"),
    "f8e4m3": ("float8_e4m3fn", "F8_E4M3"),
    "f8e5m2": ("float8_e5m2", "F8_E5M2"),
    "f8e4m3fnuz": ("float8_e4m3fnuz", "F8_E4M3FNUZ"),
    "f8e5m2fnuz": ("float8_e5m2fnuz", "F8_E5M2FNUZ"),
    "i8": ("int8", "I8"),
    "i16": ("int16", "I16"),
    "i32": ("int32", "I32"),
    "i64": ("int64", "I64"),
    "u8": ("uint8", "U8"),
    "bool": ("bool", "BOOL"),
    "c64": ("complex64", "C64"),
    "c128": ("complex128", "F64"),
}
