//! What sets a program apart from the plainest call of its op. Failures of one op are the same
//! fault if one has all the traits that the other was shrunk to.

use std::collections::{BTreeSet, HashMap};

use faultline_program::{Argument, Fill, Form, Input, Layout, Op, Operator, Program, Special, Step};
use faultline_record::{Outcome, Severity};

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
    Cotangent,
    Scalar,
    Second,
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
            Self::Cotangent => "where the incoming gradient is a view",
            Self::Scalar => "for an extreme number as its argument",
            Self::Second => "in its second derivative",
        }
    }
}

/// How likely a program is to meet the fault, and not to notice. `error` is relative, where it was measured.
pub fn severity(outcome: Outcome, traits: &Traits, error: Option<f64>) -> Severity {
    use Trait::*;
    let has = |some: &[Trait]| some.iter().any(|own| traits.contains(own));
    let is_silent = outcome.is_wrong_result();
    let is_slight = outcome == Outcome::Wrong && error.is_some_and(|error| error < 0.01);
    match () {
        () if has(&[Nan, Infinite, Large, Tiny, Scalar, Empty]) || (has(&[Aliased]) && has(&[Out])) => {
            Severity::Low
        }
        () if !is_silent || is_slight || has(&[Out, IntoView]) => Severity::Medium,
        () => Severity::High,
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

type Made<'p> = HashMap<&'p String, (Layout, &'p Input)>;

fn is_view(layout: &Layout) -> bool {
    *layout != Layout::contiguous(&layout.shape)
}

/// Those that its steps show. What any op's own tests give it is no large value.
fn of_operator(call: &Operator, made: &Made<'_>) -> Traits {
    let names = |own: &'_ Argument| {
        Vec::from_iter(
            own.leaves()
                .into_iter()
                .filter_map(|own| if let Argument::Tensor(name) = own { Some(name.clone()) } else { None }),
        )
    };
    let (args, targets) = (
        Vec::from_iter(call.args.iter().flat_map(names)),
        call.kwargs.get("out").map(names).unwrap_or_default(),
    );
    let any = |all: &[String], test: fn(&Layout) -> bool| {
        all.iter().filter_map(|name| made.get(name)).any(|own| test(&own.0))
    };
    let all = [&args[..], &targets].concat();
    let held = [
        (Trait::Empty, any(&args, |layout| layout.elements() == 0)),
        (Trait::Strided, any(&args, is_view)),
        (Trait::Aliased, (1..all.len()).any(|at| all[..at].contains(&all[at]))),
        (Trait::Out, !targets.is_empty()),
        (Trait::IntoView, any(&targets, is_view)),
    ];
    let of_input = |input: &Input| {
        let given = input.given.as_ref().map(|given| given.tensor.to_f64()).unwrap_or_default();
        match given
            .into_iter()
            .map(f64::abs)
            .max_by(f64::total_cmp)
            .unwrap_or(magnitude(input.fill, input.elements()))
        {
            most if most.is_nan() => Some(Trait::Nan),
            f64::INFINITY => Some(Trait::Infinite),
            20.0.. => Some(Trait::Large),
            _ => of_fill(input.fill, input.elements())
                .filter(|own| matches!(own, Trait::Nan | Trait::Infinite)),
        }
    };
    let values = args.iter().filter_map(|name| of_input(made.get(name)?.1));
    held.into_iter().filter(|(_, has)| *has).map(|(own, _)| own).chain(values).collect()
}

/// The last word in the name of a checked program's last op, and its traits.
pub fn of(program: &Program, threads: Option<u32>) -> Option<(String, Traits)> {
    let (mut made, mut last, mut freed, mut operator) = (Made::new(), None, false, None);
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
            Step::Operator(own) => operator = Some(own),
            Step::Free { .. } => freed = true,
            _ => {}
        }
    }
    if let Some(own) = operator {
        let derivatives = program.flatten().filter(|step| matches!(step, Step::Derivative(_))).count();
        let mut traits = of_operator(own, &made);
        traits.extend((derivatives > 1).then_some(Trait::Second));
        return Some((own.name().rsplit('.').next()?.into(), traits));
    }
    let call = last?;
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
    Some((
        call.op.name().into(),
        held.into_iter().filter(|(_, has)| *has).map(|(own, _)| own).chain(values).collect(),
    ))
}
