//! A shrunk program in a few lines that a user of PyTorch can read.

use faultline_program::{Fill, Input, Program, Step};
use faultline_worker_torch::spelling::statement;

/// Up to so many of an input's values are written out.
const SHOWN: usize = 6;

/// `seed` decides the values of its inputs.
pub fn steps(program: &Program, seed: u64) -> Vec<String> {
    let line = |step: &Step| match step {
        Step::Input(own) => Some(input(own, seed)),
        Step::Derivative(own) => {
            let kind = if own.forward { "jvp" } else { "grad" };
            let along = if own.directions.is_empty() { "randn".into() } else { own.directions.join(", ") };
            Some(format!("{} = {kind}({}, [{}], {along})", own.out.join(", "), own.result, own.of.join(", ")))
        }
        _ => statement(step, &mut |name| name.into()).ok().flatten(),
    };
    let mut lines = Vec::from_iter(program.flatten().filter_map(line));
    // A case file's last call is made once more, to be timed.
    lines.dedup();
    lines
}

fn input(own: &Input, seed: u64) -> String {
    let listed = || {
        let parts =
            own.given.as_ref().map_or_else(|| own.values(seed).to_f64(), |given| given.tensor.to_f64());
        let first = (0..own.elements().min(SHOWN)).map(|at| faultline_oracle::shown(own.dtype, &parts, at));
        first.chain((own.elements() > SHOWN).then(|| "...".into())).collect::<Vec<_>>().join(", ")
    };
    let values = match own.fill {
        _ if own.elements() == 0 => "empty".into(),
        Fill::Empty => "uninitialised".into(),
        _ if own.elements() <= SHOWN => listed(),
        Fill::Constant { value } => format!("all {value:?}"),
        fill if let Some(value) = fill.constant() => format!("all {value:?}"),
        Fill::Normal { mean, std } => format!("normal with mean {mean:?} and deviation {std:?}"),
        Fill::Uniform { low, high } => format!("uniform from {low:?} to {high:?}"),
        Fill::Spiked { every, with } => format!("normal, but one in {every} is {}", with.value()),
        _ => listed(),
    };
    format!("{}: {} {:?}, {values}", own.name, own.dtype, own.shape)
}
