//! The reported bugs of a device's family that an ordinary program can meet.

use faultline_program::{DType, Fill, Form, Program, Step};
use faultline_record::{Device, Profile};
use faultline_scenario::{Case, Claim, Measure, Scenario, Setting, Work};

use crate::check::{Check, Kind};

/// Values past this size are exotic.
const ORDINARY: f64 = 1e4;
/// The reference of work that needs more memory than this takes too long.
const LARGEST: u64 = 1 << 30;

fn is_ordinary(step: &Step) -> bool {
    let small = |values: &[f64]| values.iter().all(|value| value.abs() <= ORDINARY);
    match step {
        Step::Input(input) => match input.fill {
            Fill::Normal { mean, std } => small(&[mean, std]),
            Fill::Uniform { low, high } => small(&[low, high]),
            Fill::Constant { value } => small(&[value]),
            Fill::Ramp { start, step } => small(&[start, step * input.elements() as f64]),
            Fill::Given => input.given.as_ref().is_some_and(|given| small(&given.tensor.to_f64())),
            // A mask, and a buffer as `torch.empty` leaves it.
            Fill::Window { .. } | Fill::Empty => true,
            _ => false,
        },
        // Models seldom pass `out=`, and a fault in it may write over the other checks' memory.
        Step::Call(call) => call.form != Form::Out,
        Step::Each { .. } => false,
        _ => true,
    }
}

/// Its trigger, if that is tensor work with ordinary values which can share a process.
fn everyday(claim: &Claim) -> Option<&Program> {
    let Case { work: Work::Program(program), env, threads: None, compile: None, .. } = &claim.trigger else {
        return None;
    };
    let is_plain = claim.measure == Measure::Values && env.is_empty() && program.is_portable();
    let fits = || program.check().is_ok_and(|estimate| estimate.most <= LARGEST);
    (is_plain && program.flatten().all(is_ordinary) && fits()).then_some(program)
}

/// The checks, and how many bugs of the family have none.
pub fn checks(scenarios: &[Scenario], device: &Device, dtypes: &[DType]) -> (Vec<Check>, usize) {
    let (mut checks, mut left_out) = (Vec::new(), 0);
    for scenario in scenarios.iter().filter(|own| own.original.backends().contains(&device.backend)) {
        let before = checks.len();
        // What has no report was found by a sweep, in corners that no program is known to reach.
        for &dtype in
            dtypes.iter().filter(|dtype| scenario.dtypes.contains(dtype) && !scenario.url.is_empty())
        {
            for claim in scenario.claims(Setting::new(Some(dtype), Profile::Quick, scenario.kinship(device)))
            {
                let kind = Kind::Known(Box::new(scenario.clone()), claim.name.clone());
                let name = format!("the case of the known bug {}", scenario.name);
                checks.extend(everyday(&claim).map(|program| Check::new(&name, kind, dtype, program)));
            }
        }
        left_out += usize::from(checks.len() == before);
    }
    (checks, left_out)
}
