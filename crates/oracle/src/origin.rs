/// Where an element's value came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// It is an input's own, never written.
    Input,
    /// It was copied from an input, so it has to be exact too.
    Copied,
    Computed,
    /// It is a NaN that an op made from infinities, or depends on one. Kernels differ on those.
    Convention,
    /// The references disagree on it, or a rounding may tip it.
    Disputed,
}
