//! The limits within which the kernels work.

/// lavapipe silently ends an invocation's loops after 65,535 passes in all. Every kernel stays
/// under half of that, by dispatching again.
pub const LOOP_PASSES: usize = 32_768;

/// How the kernels split their work. Results do not depend on it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Tuning {
    /// Use the kernels that have workgroup memory. Without them, attention is unfused.
    pub tiled: bool,
    /// Windows resets a GPU after 2 s. The slowest adapters do this much in well under one.
    pub work_per_dispatch: usize,
    /// The longest stretch of a sum that one dispatch takes.
    pub terms_per_dispatch: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { tiled: true, work_per_dispatch: 1 << 29, terms_per_dispatch: LOOP_PASSES / 2 }
    }
}
