//! A second way to the same result, which may take another kernel.

use faultline_program::{Builder, Op, View};
use strum::VariantArray;

pub const TWIN: &str = "twin";

#[derive(Debug, Clone, Copy, PartialEq, Eq, VariantArray)]
pub enum Relation {
    None,
    /// The same op on contiguous copies of the arguments.
    Copies,
    /// The plain function on the same arguments: beside `out=` and in-place forms, or as a repeat.
    Again,
    /// The op on the last member of the batch alone.
    LastRow,
}

/// How many of the first tensors have the batch as their first dimension; `None` if the op mixes its members.
pub fn batched(op: &Op, shapes: &[Vec<usize>]) -> Option<usize> {
    use Op::*;
    let rank = shapes[0].len();
    let count = match *op {
        _ if op.is_elementwise() => shapes.len(),
        _ if let Some(dims) = op.reduced(rank) => usize::from(!dims.contains(&0)),
        Flip { ref dims } => usize::from(!dims.contains(&0)),
        IndexSelect { dim, .. } | Gather { dim, .. } | Roll { dim, .. } => usize::from(dim > 0),
        Cat { dim: 1.. } | Addmm { .. } => 2,
        Matmul if rank > 2 => 2,
        Baddbmm { .. } | Sdpa | MaskedSdpa | CausalSdpa => 3,
        Cat { .. } | Embedding { .. } => 0,
        Tril { .. } | Triu { .. } => usize::from(rank > 2),
        _ => usize::from(rank > 1),
    };
    let batch = *shapes[0].first()?;
    (count > 0 && batch > 1 && shapes[..count].iter().all(|shape| shape[0] == batch && !shape.contains(&0)))
        .then_some(count)
}

impl Relation {
    /// Writes the steps that compute and read the twin.
    pub fn write(self, p: &mut Builder, op: &Op, args: &[&str], shapes: &[Vec<usize>]) {
        let changed = match self {
            Self::None => return,
            Self::Copies => args.len(),
            Self::Again => 0,
            Self::LastRow => batched(op, shapes).unwrap_or(0),
        };
        let mut names: Vec<String> = args.iter().map(|&arg| arg.into()).collect();
        for (name, arg) in names.iter_mut().zip(args).take(changed) {
            name.push_str(if self == Self::Copies { "_copy" } else { "_row" });
            match self {
                Self::Copies => p.op(name, Op::Copy, &[arg]),
                _ => p.view(name, arg, View::narrow(0, shapes[0][0] - 1, 1)),
            };
        }
        p.op(TWIN, op.clone(), &names.iter().map(String::as_str).collect::<Vec<_>>()).read(TWIN);
    }
}
