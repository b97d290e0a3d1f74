//! The small changes that make a trial simpler.

use faultline_program::{Fill, Op, Special};
use serde_json::{Value, json};

use crate::traits::{magnitude, of_fill};
use crate::trial::{Arrangement, Operand, Relation, Style, Trial};

/// Twice as many ones as f16 can count.
const LONG: usize = 4096;

#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    NoRelation,
    /// The call becomes what its twin was.
    OnlyTwin,
    Fresh,
    AnyThreads,
    Function,
    PlainTarget,
    Plain(usize),
    Fill(usize, Fill),
    /// Plain tensors of ones, with one size larger: a trait may only have made a long sum fail sooner.
    Longer(usize),
    /// A plain tensor of this one value for an expanded one, which may only have made its rows level.
    Level(f64),
    NoBias,
    Size(usize, usize),
    Op(Op),
    /// A size of 1 goes, with its dimension.
    Squeeze(usize),
}

impl Edit {
    /// Whether both change the same thing.
    pub fn rivals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Plain(a), Self::Plain(b)) | (Self::Fill(a, _), Self::Fill(b, _)) => a == b,
            (Self::Size(a, _), Self::Size(b, _)) => a == b,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    /// `None` if that changes nothing, or makes no valid program.
    pub fn apply(&self, before: &Trial) -> Option<Trial> {
        let mut trial = before.clone();
        match self {
            Self::NoRelation => trial.relation = Relation::None,
            Self::OnlyTwin if trial.relation != Relation::None => {
                if std::mem::replace(&mut trial.relation, Relation::None) == Relation::Copies {
                    trial.operands.iter_mut().for_each(|operand| operand.arrangement = Arrangement::Plain);
                } else if before.relation == Relation::LastRow {
                    (trial.sizes[0], trial.operands[0].arrangement) = (1, Arrangement::Unaligned);
                }
                trial.style = Style::Function;
            }
            Self::OnlyTwin => {}
            Self::Fresh => trial.stale = false,
            Self::AnyThreads => trial.threads = None,
            Self::Function => trial.style = Style::Function,
            Self::PlainTarget => trial.target = Arrangement::Plain,
            Self::Plain(at) => trial.operands.get_mut(*at)?.arrangement = Arrangement::Plain,
            Self::Fill(at, fill) => trial.operands.get_mut(*at)?.fill = *fill,
            Self::Longer(at) => {
                let odd = |operand: &Operand| {
                    operand.arrangement != Arrangement::Plain || of_fill(operand.fill, 0).is_some()
                };
                trial.operands.iter().any(odd).then_some(())?;
                trial.operands.fill(Operand { arrangement: Arrangement::Plain, fill: Fill::ONES });
                *trial.sizes.get_mut(*at).filter(|size| (32..LONG).contains(size))? = LONG;
                trial.work().filter(|&work| work < 16 * LONG)?;
            }
            Self::Level(value) => {
                let first =
                    trial.operands.first_mut().filter(|first| first.arrangement.repeats_elements())?;
                *first = Operand { arrangement: Arrangement::Plain, fill: Fill::Constant { value: *value } };
            }
            Self::NoBias => {
                trial.operands.pop();
                if let Op::LayerNorm { weight, bias, .. } = &mut trial.op {
                    (*weight, *bias) = (*weight && *bias, false);
                }
            }
            Self::Size(at, size) => *trial.sizes.get_mut(*at)? = *size,
            Self::Op(op) => trial.op = op.clone(),
            Self::Squeeze(at) => {
                trial.op = without_dim(&trial.op, *at)?;
                (trial.sizes.len() > 1 && trial.sizes.get(*at) == Some(&1))
                    .then(|| trial.sizes.remove(*at))?;
            }
        }
        (!trial.operands.is_empty()).then_some(())?;
        Some(trial.tidied()).filter(|trial| trial != before && trial.program().is_some())
    }
}

fn without_dim(op: &Op, gone: usize) -> Option<Op> {
    let (mut fields, gone) = (json!(op), gone as u64);
    let renumbered =
        |dim: &Value| dim.as_u64().filter(|&dim| dim != gone).map(|dim| dim - u64::from(dim > gone));
    if let Some(dim) = fields.get_mut("dim") {
        *dim = renumbered(dim)?.into();
    }
    if let Some(Value::Array(dims)) = fields.get_mut("dims") {
        *dims = dims.iter().filter_map(renumbered).map(Value::from).collect();
        dims.first()?;
    }
    serde_json::from_value(fields).ok()
}

/// Rising. A fault often keeps to one side of a power of two, so those neighbours are among them.
fn smaller(size: usize) -> Vec<usize> {
    let edges = (0..usize::BITS - 1).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]);
    let shares = [3, 4, 8, 16, 64].map(|part| size - size.div_ceil(part));
    let mut all: Vec<usize> =
        edges.chain(shares).chain([size.saturating_sub(1)]).filter(|&own| own < size).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// The plainest first. A constant is the same in an exported script as here.
fn plainer(fill: Fill) -> Vec<Fill> {
    let usual = [Fill::ONES, Fill::normal(1.0), Fill::Uniform { low: 0.0, high: 1.0 }];
    let mut all: Vec<Fill> = usual.into_iter().take_while(|own| *own != fill).collect();
    match fill {
        Fill::Spiked { with: Special::Nan, .. } => all.push(Fill::Nan),
        Fill::Spiked { every, with } => {
            all.push(Fill::Infinite { negative: with == Special::MinusInfinity });
            all.extend((every > 2).then_some(Fill::Spiked { every: 2, with }));
        }
        Fill::Normal { .. } | Fill::Uniform { .. } | Fill::Ramp { .. } if !usual.contains(&fill) => {
            let size: f64 = format!("{:.0e}", magnitude(fill, 64)).parse().unwrap_or(1.0);
            all.extend([size, -size].map(|value| Fill::Constant { value }));
        }
        Fill::Window { before, after } => {
            all.extend((after > 0).then_some(Fill::Window { before, after: 0 }));
            all.extend(smaller(before).into_iter().map(|before| Fill::Window { before, after }));
        }
        _ => {}
    }
    if let Fill::Spiked { every: 3.., with: Special::Nan } = fill {
        all.push(Fill::Spiked { every: 2, with: Special::Nan });
    }
    all
}

/// The op with one parameter nearer to its default, or smaller.
fn simpler(op: &Op) -> Vec<Op> {
    let fields = json!(op);
    let usual = json!(Op::all().into_iter().find(|usual| usual.name() == op.name()));
    let less = |value: &Value| smaller(value.as_u64().unwrap_or(0) as usize).into_iter().map(Value::from);
    let mut all = Vec::new();
    for &key in op.parameters().iter().filter(|&&key| !matches!(key, "dtype" | "dim")) {
        let values: Vec<Value> = match &fields[key] {
            Value::Array(items) => {
                let with = |at: usize, item: Option<Value>| {
                    items[..at].iter().cloned().chain(item).chain(items[at + 1..].iter().cloned()).collect()
                };
                let shorter = (0..items.len()).filter(|_| items.len() > 1).map(|at| with(at, None));
                let lower = (0..items.len()).filter(|_| key != "dims" && items.len() < 5);
                let lower = lower.flat_map(|at| less(&items[at]).map(move |item| with(at, Some(item))));
                (items.len() > 4)
                    .then(|| json!(items[..items.len() / 2]))
                    .into_iter()
                    .chain(shorter)
                    .chain(lower)
                    .collect()
            }
            number if number.is_u64() => less(number).collect(),
            _ => vec![usual[key].clone()],
        };
        for value in values {
            let mut changed = fields.clone();
            changed[key] = value;
            all.extend(serde_json::from_value::<Op>(changed).ok());
        }
    }
    all
}

/// Those that drop a trait come first, and among rivals the boldest does.
pub fn of(trial: &Trial) -> Vec<Edit> {
    let mut all = vec![
        Edit::NoRelation,
        Edit::OnlyTwin,
        Edit::Fresh,
        Edit::AnyThreads,
        Edit::PlainTarget,
        Edit::Function,
    ];
    all.extend((0..trial.operands.len()).map(Edit::Plain));
    for (at, operand) in trial.operands.iter().enumerate() {
        // A variance has to stay positive.
        let is_variance = matches!((&trial.op, at), (Op::BatchNorm { .. }, 2));
        let fills = plainer(operand.fill).into_iter().filter(|&fill| !is_variance || fill == Fill::ONES);
        all.extend(fills.map(|fill| Edit::Fill(at, fill)));
    }
    all.extend([0.3, 1.7, 2.9, 7.3, -20.3].map(Edit::Level));
    all.push(Edit::NoBias);
    for (at, &size) in trial.sizes.iter().enumerate() {
        // An empty tensor is not smaller but odder.
        let sizes = if size == 0 { vec![1] } else { smaller(size).split_off(1) };
        all.extend(sizes.into_iter().map(|size| Edit::Size(at, size)));
    }
    all.extend(simpler(&trial.op).into_iter().map(Edit::Op));
    all.extend((0..trial.sizes.len()).map(Edit::Longer));
    all.extend((0..trial.sizes.len()).rev().filter(|&at| trial.sizes[at] == 1).map(Edit::Squeeze));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editing_any_trial_ends_at_a_tiny_one() {
        let generator = crate::Generator::new(2, &[], &[]);
        for mut trial in (0..900).filter_map(|index| generator.trial(index)) {
            for step in 0.. {
                let Some(next) = of(&trial).iter().find_map(|edit| edit.apply(&trial)) else { break };
                assert!(step < 200, "{trial:?}");
                trial = next;
            }
            assert!(trial.work() < Some(16), "{trial:?}");
        }
    }
}
