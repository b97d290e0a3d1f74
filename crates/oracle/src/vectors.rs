//! Loops that the compiler can turn into vector instructions, on whichever the CPU has.

/// Calls `work`, compiled for the widest vectors that pulp finds. Only what is inlined into it gains.
#[inline(always)]
pub fn widest(work: impl FnOnce()) {
    pulp::Arch::new().dispatch(work);
}
