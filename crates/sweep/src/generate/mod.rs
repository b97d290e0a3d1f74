//! Seeded trials: first those in which every pair of factors meets, for each op, and then random ones.

mod pairs;
mod sizes;
mod values;

use faultline_program::{Call, DType, Dice, Fill, Form, Op, digest};
use faultline_record::UnknownName;
use rayon::prelude::*;
use strum::VariantArray;

use crate::trial::{Arrangement, Operand, Relation, Style, Trial};
use sizes::{Size, Sizes};
pub(crate) use values::Values;

/// The same on every machine, so that a seed's programs are. Five divides few sizes evenly.
pub(crate) const THREADS: [u32; 3] = [1, 2, 5];
/// Draws of the sizes and parameters for one row, of which some may not fit each other.
const TRIES: usize = 12;

/// The ops that are swept. The other two are a test of a shader's loop, and a composition.
pub fn ops() -> Vec<Op> {
    Op::all().into_iter().filter(|op| !matches!(op, Op::SerialSum | Op::BmmAttention { .. })).collect()
}

/// The ops that have this name, in case files or in PyTorch.
pub fn ops_named(name: &str) -> Result<Vec<Op>, UnknownName> {
    let wanted = name.trim().to_lowercase().replace('-', "_");
    let wanted = match wanted.rsplit('.').next().unwrap_or_default().trim_end_matches('_') {
        "bmm" | "mm" => "matmul",
        "sdpa" | "attention" => "scaled_dot_product_attention",
        plain => plain,
    };
    let found: Vec<Op> =
        ops().into_iter().filter(|op| [op.name(), op.torch_name()].contains(&wanted)).collect();
    if found.is_empty() {
        Err(UnknownName::new("swept op", name, ops().iter().map(Op::name)))
    } else {
        Ok(found)
    }
}

/// One op, the levels that its factors have, and the rows that cover their pairs.
struct Subject {
    op: Op,
    seed: u64,
    styles: Vec<Style>,
    values: Vec<Values>,
    levels: [usize; 9],
    rows: Vec<Vec<usize>>,
}

pub struct Generator {
    subjects: Vec<Subject>,
    dtypes: Vec<DType>,
}

impl Generator {
    /// With no `ops` or `dtypes`, all of them. An op's trials do not depend on the other ops.
    pub fn new(seed: u64, ops: &[Op], dtypes: &[DType]) -> Self {
        let dtypes: Vec<DType> =
            DType::FLOATS.into_iter().filter(|dtype| dtypes.is_empty() || dtypes.contains(dtype)).collect();
        let chosen = self::ops().into_par_iter().filter(|op| ops.is_empty() || ops.contains(op));
        Self { subjects: chosen.map(|op| Subject::new(op, seed, dtypes.len())).collect(), dtypes }
    }

    /// The count of indices after which every pair is covered.
    pub fn systematic(&self) -> u64 {
        (self.subjects.len() * self.subjects.iter().map(|subject| subject.rows.len()).max().unwrap_or(0))
            as u64
    }

    /// `None` where the levels that were drawn make no valid program, as an empty pooling does not.
    pub fn trial(&self, index: u64) -> Option<Trial> {
        let count = self.subjects.len() as u64;
        let (subject, turn) = (self.subjects.get(index.checked_rem(count)? as usize)?, index / count);
        let mut dice = Dice::at(subject.seed, &[turn]);
        let row = subject.rows.get(turn as usize).cloned().unwrap_or_else(|| {
            // The first level of each factor is the plain one. Real programs have few oddities at once.
            let mut row = subject.levels.map(|levels| dice.below(levels));
            row[3..].iter_mut().filter(|_| dice.one_in(3)).for_each(|level| *level = 0);
            row.into()
        });
        (0..TRIES).find_map(|_| {
            subject.draw(&row, &self.dtypes, &mut dice).filter(|trial| trial.program().is_some())
        })
    }
}

impl Subject {
    fn new(op: Op, seed: u64, dtypes: usize) -> Self {
        let has = |form| {
            let args = vec!["x".to_owned(); *op.arity().end()];
            let call = Call::new("x".into(), op.clone(), args.clone(), form);
            call.in_torch("x", &args).is_ok()
        };
        let alike = op.is_elementwise() || matches!(op, Op::Dot | Op::Cat { .. } | Op::Sdpa | Op::CausalSdpa);
        let suits = |style: &Style| match style {
            Style::Twice => alike && *op.arity().end() > 1,
            // Only there does PyTorch promise that the result may lie on an argument.
            Style::OutIsInput => op.is_elementwise() && has(Form::Out),
            style => has(style.form()),
        };
        let styles: Vec<Style> = Style::VARIANTS.iter().copied().filter(suits).collect();
        let values: Vec<Values> =
            Values::VARIANTS.iter().copied().filter(|values| values.suit(&op)).collect();
        let (layouts, relations) = (Arrangement::VARIANTS.len(), Relation::VARIANTS.len());
        let levels = [
            dtypes,
            Size::VARIANTS.len(),
            THREADS.len(),
            layouts,
            layouts,
            styles.len(),
            values.len(),
            2,
            relations,
        ];
        let name = u64::from_str_radix(&digest(op.name().as_bytes()), 16).expect("16 hex digits");
        let seed = faultline_program::mix(seed, name);
        Self { rows: pairs::cover(&levels, &mut Dice::at(seed, &[])), op, seed, styles, values, levels }
    }

    fn draw(&self, row: &[usize], dtypes: &[DType], dice: &mut Dice) -> Option<Trial> {
        let &[dtype, size, threads, first, others, style, values, stale, relation] = row else { return None };
        let (dtype, others, values) = (dtypes[dtype], Arrangement::VARIANTS[others], self.values[values]);
        let mut sizes = Sizes::draw(&self.op, Size::VARIANTS[size], dice);
        let mut trial = loop {
            let op = self.op.drawn(&sizes.sizes, dtype, dice);
            let count = dice.between(*op.arity().start(), *op.arity().end());
            let trial = Trial::plain(op, dtype, sizes.sizes.clone(), count);
            if trial.work()? <= sizes.allowance || sizes.sizes.iter().all(|&size| size <= 1) {
                break trial;
            }
            sizes.cut();
        };
        (trial.style, trial.stale, trial.threads) = (self.styles[style], stale == 1, Some(THREADS[threads]));
        let (shapes, subject) =
            (trial.shapes()?, usize::from(matches!(self.op, Op::Baddbmm { .. } | Op::Addmm { .. })));
        for (index, shape) in shapes.iter().enumerate() {
            let shared = matches!(values, Values::Positive | Values::Constant) && !dice.one_in(4);
            let fill = match (&self.op, index) {
                (Op::MaskedSdpa, 3) => values::mask(shape[0], shape[1], dice),
                (Op::BatchNorm { .. }, 2) => Fill::Uniform { low: 0.5, high: 2.0 },
                _ if index == subject || shared || (self.op.is_elementwise() && dice.one_in(2)) => {
                    values.draw(self.op.is_elementwise(), dtype, shape.iter().product(), dice)
                }
                _ => Fill::normal(1.0),
            };
            let arrangement = match index {
                _ if matches!(fill, Fill::Window { .. }) => Arrangement::Plain,
                0 => Arrangement::VARIANTS[first],
                _ if shapes.len() > 2 && dice.one_in(3) => Arrangement::Plain,
                _ => others,
            };
            trial.operands[index] = Operand { arrangement, fill };
        }
        trial.target = others;
        trial.relation = Relation::VARIANTS[relation];
        Some(trial.tidied())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_seed_gives_the_same_trials_of_an_op_whatever_else_is_swept() {
        let [all, again, other] = [7, 7, 8].map(|seed| Generator::new(seed, &[], &[]));
        let first =
            |generator: &Generator| (0..2000).filter_map(|index| generator.trial(index)).collect::<Vec<_>>();
        assert!(first(&all) == first(&again) && first(&all) != first(&other));
        let alone = first(&Generator::new(7, &[Op::Matmul], &[]));
        assert!(alone.starts_with(
            &first(&all).into_iter().filter(|trial| trial.op == Op::Matmul).collect::<Vec<_>>()
        ));
    }

    #[test]
    fn the_systematic_trials_reach_every_op_dtype_and_pair() {
        let generator = Generator::new(1, &[], &[]);
        let trials: Vec<Trial> =
            (0..generator.systematic()).filter_map(|index| generator.trial(index)).collect();
        assert!(trials.len() as u64 * 10 > generator.systematic() * 9, "{}", trials.len());
        let cells: BTreeSet<_> = trials.iter().map(|trial| (trial.op.name(), trial.dtype)).collect();
        assert_eq!(cells.len(), ops().len() * 3);
        assert!(ops().iter().map(Op::torch_name).collect::<BTreeSet<_>>().len() >= 60);
        let adds = trials.iter().filter(|trial| trial.op == Op::Add);
        let met: BTreeSet<_> =
            adds.map(|trial| (trial.style as u8, trial.dtype, trial.threads.is_some())).collect();
        assert_eq!(met.len(), Style::VARIANTS.len() * 3);
    }

    #[test]
    fn ops_answer_to_the_names_that_users_know() {
        let count = |name| ops_named(name).map_or(0, |ops| ops.len());
        assert_eq!(
            ["torch.baddbmm_", "F.gelu", "SDPA", "bmm", "gelu-tanh", "gleu"].map(count),
            [1, 2, 3, 1, 1, 0]
        );
    }
}
