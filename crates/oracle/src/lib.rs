//! What a program should return, and where a result departs from that.
//!
//! A program is evaluated twice from the same rounded inputs: in f64, for the truth, and as a plain
//! honest implementation would, summing in f32 and rounding each op's result to its dtype. The gap
//! between the two sets the error that a backend is allowed. No kernel here is used by a backend.

mod cache;
mod compare;
mod dense;
mod doubt;
mod element;
mod example;
mod extremes;
mod given;
mod honest_product;
mod interpret;
mod jitter;
mod kernels;
mod locate;
mod origin;
mod real;
mod rounding;
mod spots;
pub mod tolerance;
mod vectors;

use std::collections::BTreeMap;

use faultline_program::{DType, HostTensor, Program, Step};

pub use cache::Cache;
pub use compare::Comparison;
pub use doubt::{Certainty, add_spread};
#[doc(hidden)]
pub use example::shown;

/// What one `read` step should return.
#[derive(Debug, Clone)]
pub struct Expected {
    name: String,
    dtype: DType,
    /// The narrowest dtype that its values passed through.
    coarsest: DType,
    shape: Vec<usize>,
    truth: Vec<f64>,
    /// The same, exactly, where it was given as integers.
    integers: Option<Vec<i64>>,
    honest: Vec<f64>,
    /// The honest run is someone else's.
    borrowed: bool,
    /// No element's origin is `Disputed`.
    is_undisputed: bool,
    /// A tile may be as far off as its rows.
    by_rows: bool,
    origin: Vec<origin::Origin>,
    /// The most that roundings inside its ops were seen to move an element; 0 where that was not tried.
    spread: f64,
    /// Some of its sums overflow in another order.
    fragile: bool,
    /// The size of such an op's results in general; 0 where that depends on the arguments.
    usual_size: f64,
    /// Its errors gather in a few places, and other roundings choose other places.
    clustered: bool,
    /// Why the truth can show a result wrong, but not right.
    unfit: Option<&'static str>,
}

impl Expected {
    fn blank() -> Self {
        Self {
            name: String::new(),
            dtype: DType::F32,
            coarsest: DType::F32,
            shape: Vec::new(),
            truth: Vec::new(),
            integers: None,
            honest: Vec::new(),
            borrowed: false,
            is_undisputed: true,
            by_rows: false,
            origin: Vec::new(),
            spread: 0.0,
            fragile: false,
            usual_size: 0.0,
            clustered: false,
            unfit: None,
        }
    }

    /// The height and width of each of its matrices, in values.
    fn matrix(&self) -> (usize, usize) {
        let (height, width) = locate::matrix(&self.shape);
        (height, width << u32::from(self.dtype.is_complex()))
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.truth[..]) + size_of_val(&self.honest[..]) + size_of_val(&self.origin[..])
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The f64 reference, in row-major order.
    pub fn truth(&self) -> &[f64] {
        &self.truth
    }

    /// What the honest implementation returns.
    pub fn honest(&self) -> HostTensor {
        HostTensor::from_f64(self.dtype, self.shape.clone(), self.honest.iter().copied())
    }
}

/// One entry for each `read` step of a checked program, in the order in which they are written.
///
/// # Panics
/// If the program is not portable or does not pass [`Program::check`], or `streams` are not its own.
pub fn expect(program: &Program, streams: &BTreeMap<String, HostTensor>) -> Vec<Expected> {
    let mut expected = glance(program, streams);
    if expected.iter().any(Expected::is_few) {
        add_spread(&mut expected, program, streams);
    }
    expected
}

/// [`expect`] without the allowance for luck in a small result, which takes several times longer.
/// What passes here passes there.
///
/// # Panics
/// As [`expect`] does.
pub fn glance(program: &Program, streams: &BTreeMap<String, HostTensor>) -> Vec<Expected> {
    let truths = interpret::run::<f64>(program, streams, None);
    let honest = interpret::run::<f32>(program, streams, None);
    let pair = |(truth, honest): (interpret::Output<f64>, interpret::Output<f32>)| Expected {
        name: truth.name,
        dtype: truth.dtype,
        coarsest: truth.past.coarsest,
        shape: truth.values.shape,
        truth: truth.values.data,
        honest: honest.values.data.into_iter().map(f64::from).collect(),
        origin: truth.origin,
        fragile: truth.past.fragile,
        usual_size: truth.past.usual_size,
        ..Expected::blank()
    };
    truths.into_iter().zip(honest).map(pair).collect()
}

/// About the most memory that [`expect`] takes for a checked program.
pub fn bytes_needed(program: &Program) -> u64 {
    /// An f64 and a copy of it, the honest value and the origin, for each 2 bytes of a narrow tensor.
    const WIDER: u64 = 14;
    let program = program.values_only();
    let leaves = interpret::needed(&program).into_iter().filter(|step| !matches!(step, Step::Free { .. }));
    Program { steps: leaves.cloned().collect() }
        .check()
        .map_or(0, |estimate| estimate.tensors.saturating_mul(WIDER))
}
