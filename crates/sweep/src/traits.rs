//! What sets a program apart from the plainest call of its op. Failures of one op are the same
//! fault if one has all the traits that the other was shrunk to.

use std::collections::{BTreeSet, HashMap};

use faultline_program::{Fill, Form, Input, Layout, Op, Program, Special, Step};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Trait {
    Empty,
    Strided,
    Broadcast,
    Aliased,
    InPlace,
    Out,
    IntoView,
    Stale,
    Nan,
    Infinite,
    Large,
    Tiny,
    Threads,
}

pub type Traits = BTreeSet<Trait>;

impl Trait {
    pub fn words(self) -> &'static str {
        match self {
            Self::Empty => "for an empty tensor",
            Self::Strided => "for a view",
            Self::Broadcast => "where it broadcasts",
            Self::Aliased => "given one tensor twice",
            Self::InPlace => "in place",
            Self::Out => "with out=",
            Self::IntoView => "with a view as out=",
            Self::Stale => "with NaN in a buffer that it should not read",
            Self::Nan => "for NaN",
            Self::Infinite => "for infinite values",
            Self::Large => "for large values",
            Self::Tiny => "for tiny values",
            Self::Threads => "at a certain count of threads",
        }
    }
}

/// About the largest finite value among this many.
pub fn magnitude(fill: Fill, elements: usize) -> f64 {
    match fill {
        Fill::Normal { mean, std } => mean.abs() + 5.0 * std,
        Fill::Uniform { low, high } => low.abs().max(high.abs()),
        Fill::Constant { value } => value.abs(),
        Fill::Ramp { start, step } => start.abs().max((start + step * elements as f64).abs()),
        _ => 1.0,
    }
}

pub fn of_fill(fill: Fill, elements: usize) -> Option<Trait> {
    match (fill, magnitude(fill, elements)) {
        (Fill::Nan | Fill::Spiked { with: Special::Nan, .. }, _) => Some(Trait::Nan),
        (Fill::Infinite { .. } | Fill::Spiked { .. }, _) => Some(Trait::Infinite),
        (_, 9.0..) => Some(Trait::Large),
        (_, f64::MIN_POSITIVE..0.2) => Some(Trait::Tiny),
        _ => None,
    }
}

/// The last op of a checked program, and its traits.
pub fn of(program: &Program, threads: Option<u32>) -> Option<(&Op, Traits)> {
    let (mut made, mut last, mut freed) = (HashMap::<&String, (Layout, &Input)>::new(), None, false);
    for step in program.flatten() {
        match step {
            Step::Input(input) => _ = made.insert(&input.name, (Layout::contiguous(&input.shape), input)),
            Step::View { out, of, view } if let Some((layout, input)) = made.get(of) => {
                made.insert(out, (layout.view(view).ok()?, *input));
            }
            // A cast to the dtype that the inputs have changes nothing.
            Step::Call(call)
                if let Op::Cast { dtype } = call.op
                    && made.values().all(|(_, input)| input.dtype == dtype) =>
            {
                made.extend(made.get(&call.args[0]).cloned().map(|same| (&call.out, same)));
            }
            Step::Call(call) => last = Some(call),
            Step::Free { .. } => freed = true,
            _ => {}
        }
    }
    let call = last?;
    let is_view = |layout: &Layout| *layout != Layout::contiguous(&layout.shape);
    let args: Vec<_> = call.args.iter().filter_map(|name| made.get(name)).collect();
    let target = made.get(&call.out).filter(|_| call.form == Form::Out && call.out != call.args[0]);
    let (ignored, used) = args.split_at(usize::from(call.op.ignores_first()).min(args.len()));
    let held = [
        (Trait::Empty, args.iter().any(|(layout, _)| layout.elements() == 0)),
        (Trait::Strided, args.iter().any(|(layout, _)| is_view(layout))),
        (
            Trait::Broadcast,
            call.op.is_elementwise() && args.iter().any(|(layout, _)| layout.shape != args[0].0.shape),
        ),
        (Trait::Aliased, call.args[1..].contains(&call.args[0])),
        (Trait::InPlace, call.form.overwrites() && target.is_none()),
        (Trait::Out, target.is_some()),
        (Trait::IntoView, target.is_some_and(|(layout, _)| is_view(layout))),
        (
            Trait::Stale,
            freed || ignored.iter().copied().chain(target).any(|(_, input)| input.fill == Fill::Nan),
        ),
        (Trait::Threads, threads.is_some()),
    ];
    let values = used.iter().filter_map(|(_, input)| of_fill(input.fill, input.elements()));
    Some((&call.op, held.into_iter().filter(|(_, has)| *has).map(|(own, _)| own).chain(values).collect()))
}
