//! The ways in which a tensor of one shape can lie in memory.

use faultline_program::{Builder, Fill, HostTensor, Input, Layout, Step, View};
use strum::VariantArray;

#[derive(Debug, Clone, Copy, PartialEq, Eq, VariantArray)]
pub enum Arrangement {
    Plain,
    /// The last two dimensions are swapped in memory.
    Transposed,
    ChannelsLast,
    /// The first two dimensions, or for attention the heads and tokens, are swapped in memory.
    Interleaved,
    /// Contiguous, from the second element of its storage, which no vector load is aligned to.
    Unaligned,
    /// A part of longer rows.
    Narrowed,
    /// Every other element.
    Stepped,
    /// One element stands for a whole dimension.
    Expanded,
    /// The same, where it is left to the op to broadcast.
    Broadcast,
}

impl Arrangement {
    /// Whether it differs from `Plain` for this shape, and can be had.
    pub fn suits(self, shape: &[usize]) -> bool {
        match self {
            Self::Plain | Self::Unaligned => true,
            Self::Transposed => shape.len() >= 2,
            Self::ChannelsLast | Self::Interleaved => shape.len() >= 3,
            // A view that starts past the end of an empty storage would be a test of views, once for each op.
            Self::Narrowed | Self::Stepped => !shape.is_empty() && !shape.contains(&0),
            Self::Expanded | Self::Broadcast => shape.iter().any(|&size| size > 1),
        }
    }

    pub fn repeats_elements(self) -> bool {
        matches!(self, Self::Expanded | Self::Broadcast)
    }

    /// The shape of the tensor that is stored, and the views that lead from it to `shape`.
    pub fn storage(self, shape: &[usize]) -> (Vec<usize>, Vec<View>) {
        let (rank, mut stored) = (shape.len(), shape.to_vec());
        let permuted = |change: &dyn Fn(&mut [usize])| {
            let mut order: Vec<usize> = (0..rank).collect();
            change(&mut order);
            let dims = (0..rank).filter_map(|dim| order.iter().position(|&own| own == dim)).collect();
            (order.iter().map(|&dim| shape[dim]).collect(), vec![View::Permute { dims }])
        };
        match self {
            Self::Plain => (stored, Vec::new()),
            Self::Transposed => permuted(&|order| order.swap(rank - 2, rank - 1)),
            Self::ChannelsLast => permuted(&|order| order[1..].rotate_left(1)),
            Self::Interleaved => permuted(&|order| order.swap(rank - 3, rank - 2)),
            Self::Unaligned => {
                let (elements, whole) = (shape.iter().product(), View::Reshape { shape: stored });
                (
                    vec![elements + 1],
                    [View::narrow(0, 1, elements)].into_iter().chain((rank != 1).then_some(whole)).collect(),
                )
            }
            Self::Narrowed => {
                stored[rank - 1] += 2;
                (stored, vec![View::narrow(rank - 1, 1, shape[rank - 1])])
            }
            Self::Stepped => {
                stored[rank - 1] = 2 * shape[rank - 1];
                (stored, vec![View::Slice { dim: rank - 1, start: 0, len: shape[rank - 1], step: 2 }])
            }
            Self::Expanded | Self::Broadcast => {
                // The first dimension or the last, as the sizes fall.
                let mut wide = stored.iter_mut().filter(|size| **size > 1);
                let chosen = if shape.iter().sum::<usize>() % 2 == 0 { wide.next() } else { wide.last() };
                chosen.into_iter().for_each(|size| *size = 1);
                (
                    stored,
                    (self == Self::Expanded)
                        .then(|| View::Expand { shape: shape.into() })
                        .into_iter()
                        .collect(),
                )
            }
        }
    }

    /// Writes the steps that make `name`. Its storage keeps a name too, so that all of it is checked.
    pub fn make(self, p: &mut Builder, name: &str, shape: &[usize], fill: Fill) {
        let dtype = p.dtype();
        self.make_as(p, name, shape, |stored_name, stored, _| Input::new(stored_name, stored, dtype, fill));
    }

    /// The same for a tensor with these very values, which it must not repeat. The rest of its storage is 0.
    pub fn make_of_values(self, p: &mut Builder, name: &str, values: &HostTensor) {
        self.make_as(p, name, &values.shape, |stored_name, stored, views| {
            let (whole, size) = (Layout::contiguous(stored), values.dtype.bytes());
            let mut bytes = vec![0; whole.elements() * size];
            let used = views
                .iter()
                .try_fold(whole, |layout, view| layout.view(view))
                .expect("views of its own shape");
            for (at, value) in used.positions().zip(values.bytes.chunks(size)) {
                bytes[at * size..][..size].copy_from_slice(value);
            }
            Input::of_values(
                stored_name,
                HostTensor { dtype: values.dtype, shape: stored.into(), bytes },
                None,
            )
        });
    }

    /// `input` gives the storage, from its name, its shape and the views that follow.
    pub fn make_as(
        self,
        p: &mut Builder,
        name: &str,
        shape: &[usize],
        input: impl FnOnce(&str, &[usize], &[View]) -> Input,
    ) {
        let (stored, views) = self.storage(shape);
        let mut of = if views.is_empty() { name.into() } else { format!("{name}_storage") };
        p.step(Step::Input(input(&of, &stored, &views)));
        for view in views {
            p.view(name, &of, view);
            of = name.into();
        }
    }
}
