//! One tensor of a call, as the steps that make it in the layout that it had.

use std::path::Path;

use faultline_program::{DType, Fill, HostTensor, Input, Layout, Step, View};

/// How one dimension lies in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Axis {
    len: usize,
    /// The elements before, between and after those that are used.
    start: usize,
    step: usize,
    after: usize,
    is_expanded: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Tensor {
    pub name: String,
    pub dtype: DType,
    axes: Vec<Axis>,
    /// The dimensions, from the outermost in memory.
    order: Vec<usize>,
    /// The program's own, unless a fill stands for them.
    values: Result<HostTensor, Fill>,
}

impl Tensor {
    pub fn new(name: &str, values: HostTensor, strides: &[usize], offset: usize) -> Self {
        let axis =
            |(&len, &stride)| Axis { len, start: 0, step: 1, after: 0, is_expanded: stride == 0 && len > 1 };
        let mut axes = Vec::from_iter(values.shape.iter().zip(strides).map(axis));
        let mut order = Vec::from_iter(0..axes.len());
        if !(Layout { shape: values.shape.clone(), strides: strides.into(), offset: 0 }).is_contiguous() {
            order.sort_by_key(|&dim| {
                std::cmp::Reverse(if strides[dim] == 0 { usize::MAX } else { strides[dim] })
            });
            let spread =
                Vec::from_iter(order.iter().copied().filter(|&dim| axes[dim].len > 1 && strides[dim] > 0));
            for (at, &dim) in spread.iter().enumerate() {
                let (own, unit) = (&mut axes[dim], if at + 1 == spread.len() { 1 } else { strides[dim] });
                own.step = (strides[dim] / unit).min(4);
                let used = (own.len - 1) * own.step + 1;
                let room = at
                    .checked_sub(1)
                    .map_or(used, |outer| strides[spread[outer]] / unit)
                    .clamp(used, 4 * used);
                own.start = (offset / unit % room).min(room - used);
                own.after = room - used - own.start;
            }
        }
        Self { name: name.into(), dtype: values.dtype, axes, order, values: Ok(values) }
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    pub fn is_the_programs(&self) -> bool {
        self.values.is_ok()
    }

    pub fn is_plain(&self) -> bool {
        self.views().is_empty()
    }

    /// With a fill of the same mean and spread, if one can stand for its values.
    pub fn seeded(&self) -> Option<Self> {
        let values = self.values.as_ref().ok().filter(|_| !self.dtype.is_complex())?.to_f64();
        let (&first, count) = (values.first()?, values.len() as f64);
        let mean = values.iter().sum::<f64>() / count;
        let std = (values.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / count).sqrt();
        let round = |value: f64| format!("{value:.2e}").parse().unwrap_or(value);
        let fill = match first {
            _ if values.iter().any(|&own| own != first) => {
                Some(Fill::Normal { mean: round(mean), std: round(std) })
                    .filter(|_| std.is_finite() && !self.dtype.is_exact())?
            }
            _ if first.is_infinite() => Fill::Infinite { negative: first < 0.0 },
            value => Fill::Constant { value },
        };
        Some(Self { values: Err(fill), ..self.clone() })
    }

    /// With the first `to` of each dimension that has `from` elements.
    pub fn cut(&self, from: usize, to: usize) -> Self {
        let mut cut = self.clone();
        cut.axes.iter_mut().filter(|axis| axis.len == from).for_each(|axis| axis.len = to);
        if let Ok(values) = &self.values {
            let kept = Layout { shape: cut.shape(), ..Layout::contiguous(&values.shape) };
            let size = self.dtype.bytes();
            let bytes = kept.positions().flat_map(|at| &values.bytes[at * size..][..size]).copied().collect();
            cut.values = Ok(HostTensor { dtype: self.dtype, shape: kept.shape, bytes });
        }
        cut
    }

    fn stored_shape(&self) -> Vec<usize> {
        let room = |own: Axis| own.start + (own.len * own.step + 1).saturating_sub(own.step) + own.after;
        self.order
            .iter()
            .map(|&dim| if self.axes[dim].is_expanded { 1 } else { room(self.axes[dim]) })
            .collect()
    }

    fn views(&self) -> Vec<View> {
        let dims = Vec::from_iter(
            (0..self.order.len()).filter_map(|dim| self.order.iter().position(|&own| own == dim)),
        );
        let sliced =
            self.axes.iter().enumerate().filter(|(_, own)| own.start + own.after > 0 || own.step > 1);
        let slices =
            sliced.map(|(dim, own)| View::Slice { dim, start: own.start, len: own.len, step: own.step });
        let expanded =
            self.axes.iter().any(|own| own.is_expanded).then(|| View::Expand { shape: self.shape() });
        (!dims.is_sorted())
            .then_some(View::Permute { dims })
            .into_iter()
            .chain(slices)
            .chain(expanded)
            .collect()
    }

    /// Values that are too many to write out are said to come from `file`.
    pub fn steps(&self, file: &Path) -> Vec<Step> {
        const WRITTEN_OUT: usize = 64;
        let (shape, views) = (self.stored_shape(), self.views());
        let input = match &self.values {
            Err(fill) => Input::new(&self.name, &shape, self.dtype, *fill),
            Ok(values) => {
                let (whole, size) = (Layout::contiguous(&shape), self.dtype.bytes());
                let mut bytes = vec![0; whole.elements() * size];
                let used = views.iter().try_fold(whole.clone(), |layout, view| layout.view(view));
                for (at, value) in
                    used.expect("views of its own shape").positions().zip(values.bytes.chunks(size))
                {
                    bytes[at * size..][..size].copy_from_slice(value);
                }
                let file = (whole.elements() > WRITTEN_OUT).then(|| file.into());
                Input::of_values(&self.name, HostTensor { dtype: self.dtype, shape, bytes }, file)
            }
        };
        let views =
            views.into_iter().map(|view| Step::View { out: self.name.clone(), of: self.name.clone(), view });
        [Step::Input(input)].into_iter().chain(views).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steps_give_the_same_values_and_strides() {
        for (shape, strides, offset) in [
            (vec![2, 3, 4], vec![12, 4, 1], 0),
            (vec![2, 3, 4], vec![12, 1, 3], 0),
            (vec![2, 3, 4], vec![36, 12, 1], 4),
            (vec![3, 4], vec![8, 2], 1),
            (vec![3, 4], vec![0, 1], 0),
            (vec![], vec![], 0),
        ] {
            let value = |at: usize| if strides.first() == Some(&0) { at % 4 } else { at } as f64;
            let values =
                HostTensor::from_f64(DType::F32, shape.clone(), (0..shape.iter().product()).map(value));
            let steps = Tensor::new("x", values.clone(), &strides, offset).steps("x".as_ref());
            let [Step::Input(input), views @ ..] = &steps[..] else { panic!("{steps:?}") };
            let laid = views.iter().fold(Layout::contiguous(&input.shape), |layout, step| {
                let Step::View { view, .. } = step else { panic!("{step}") };
                layout.view(view).unwrap()
            });
            assert_eq!((&laid.shape, &laid.strides, laid.offset), (&shape, &strides, offset));
            let stored = input.values(0).to_f64();
            assert_eq!(Vec::from_iter(laid.positions().map(|at| stored[at])), values.to_f64());
        }
    }
}
