//! The reported bugs that a fault is like.

use faultline_program::Step;
use faultline_record::Backend;
use faultline_scenario::{Claim, Scenario, Work};

use crate::call::{Call, short_name};

fn is_like(claim: &Claim, call: &Call, needs_its_layout: bool) -> bool {
    let Work::Program(program) = &claim.trigger.work else { return false };
    let mut names = program.flatten().filter_map(|step| match step {
        Step::Call(own) => Some(own.op.name().replace("sdpa", "scaled_dot_product_attention")),
        Step::Operator(own) => Some(short_name(own.name()).into()),
        _ => None,
    });
    claim.trigger.compile.is_some() == call.compiler.is_some()
        && (!needs_its_layout || program.flatten().any(|step| matches!(step, Step::View { .. })))
        && names.any(|name| {
            call.steps.iter().map(|step| short_name(step.name())).any(|own| {
                own == name
                    || (name == "matmul" && ["mm", "bmm"].contains(&own))
                    || (own, &*name) == ("convolution", "conv2d")
            })
        })
}

/// A sentence for each scenario with the same op and dtype, on the same kind of device.
pub fn like(call: &Call, backend: Backend, needs_its_layout: bool, scenarios: &[Scenario]) -> Vec<String> {
    let is_near = |own: &&Scenario| {
        own.original.backends().contains(&backend)
            && own.dtypes.contains(&call.dtype())
            && own.all_claims().iter().any(|claim| is_like(claim, call, needs_its_layout))
    };
    let sentence = |own: &Scenario| {
        let url = if own.url.is_empty() { String::new() } else { format!(" ({})", own.url) };
        let fix = match own.seen.as_ref().map(|seen| seen.good.join(", ")).filter(|good| !good.is_empty()) {
            Some(good) => format!("That one is gone in {good}."),
            None => "No fix of that one is known.".into(),
        };
        format!("It may be the known bug `{}`: {}{url}. {fix}", own.name, own.summary)
    };
    scenarios.iter().filter(is_near).take(2).map(sentence).collect()
}
