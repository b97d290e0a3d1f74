//! One of OpInfo's calls, with the factors changed that a bug may depend on.

use std::sync::Arc;

use faultline_program::{Argument, DType};
use faultline_record::Phase;

use super::catalogue::{Sample, Tensor};
use super::values::Contents;
use crate::traits::{Trait, Traits};
use crate::trial::{Arrangement, Style};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Operand {
    pub arrangement: Arrangement,
    /// In place of values like the sample's, with what is unusual about it.
    pub fill: Option<(Contents, Option<Trait>)>,
    /// It is a view that torch conjugates only as it reads it.
    pub is_conjugated: bool,
}

impl Operand {
    pub const PLAIN: Self = Self { arrangement: Arrangement::Plain, fill: None, is_conjugated: false };
}

#[derive(Debug, Clone, PartialEq)]
pub struct Variation {
    pub sample: Arc<Sample>,
    pub dtype: DType,
    /// One for each of the sample's axes.
    pub sizes: Vec<usize>,
    pub operands: Vec<Operand>,
    /// Other values for some of its numbers and flags, each by its place among them.
    pub scalars: Vec<(usize, Argument)>,
    pub style: Style,
    /// Of the `out=` tensors, or of the cotangent.
    pub target: Arrangement,
    /// Never `Compiled`, which goes with any of the others.
    pub phase: Phase,
    /// The result that a derivative is taken of, or that `chain` goes on from.
    pub result: usize,
    /// The gradient for the first of these tensors is differentiated again, for the second.
    pub second: Option<[usize; 2]>,
    /// Ops of one tensor that follow it.
    pub chain: Vec<Arc<Sample>>,
    pub is_compiled: bool,
    pub threads: Option<u32>,
}

pub fn is_scalar(argument: &Argument) -> bool {
    matches!(argument, Argument::Integer(_) | Argument::Number(_) | Argument::Flag(_))
}

/// One whose size no model would choose.
fn is_extreme(argument: &Argument) -> bool {
    matches!(argument, Argument::Number(value) if *value != 0.0 && !(1e-3..=10.0).contains(&value.abs()))
}

impl Sample {
    pub fn scalars(&self) -> Vec<&Argument> {
        self.args
            .iter()
            .chain(self.kwargs.values())
            .flat_map(Argument::leaves)
            .filter(|own| is_scalar(own))
            .collect()
    }

    /// A device may have floats that the CPU lacks.
    pub fn takes(&self, dtype: DType) -> bool {
        self.dtypes.contains(&dtype) || (DType::FLOATS.contains(&dtype) && self.drawn == DType::F32)
    }

    /// Whether it has values that may point into its other tensors, which then cannot get smaller.
    pub fn has_indices(&self) -> bool {
        self.tensors.iter().any(|own| own.dtype.is_some_and(|dtype| dtype.is_exact() && dtype != DType::Bool))
    }
}

impl Variation {
    pub fn plain(sample: &Arc<Sample>, dtype: DType) -> Self {
        Self {
            sample: sample.clone(),
            dtype,
            sizes: sample.axes.iter().map(|axis| axis.size).collect(),
            operands: vec![Operand::PLAIN; sample.tensors.len()],
            scalars: Vec::new(),
            style: Style::Function,
            target: Arrangement::Plain,
            phase: Phase::Forward,
            result: 0,
            second: None,
            chain: Vec::new(),
            is_compiled: false,
            threads: None,
        }
    }

    pub fn shown_phase(&self) -> Phase {
        if self.is_compiled { Phase::Compiled } else { self.phase }
    }

    pub fn shapes(&self) -> Vec<Vec<usize>> {
        let mut shapes = Vec::from_iter(self.sample.tensors.iter().map(|own| own.shape.clone()));
        for (axis, &size) in self.sample.axes.iter().zip(&self.sizes) {
            axis.dims.iter().for_each(|&(tensor, dim)| shapes[tensor][dim] = size);
        }
        shapes
    }

    /// A guess, from how each axis moves it alone. torch refuses a program in which it is wrong.
    pub fn result_shape(&self, result: usize) -> Vec<usize> {
        let size = |(dim, &own): (usize, &usize)| {
            let rise = |(axis, &size): (&super::catalogue::Axis, &usize)| {
                axis.rises[result][dim] as f64 * (size as f64 / axis.size as f64 - 1.0)
            };
            (own as f64 + self.sample.axes.iter().zip(&self.sizes).map(rise).sum::<f64>()).max(0.0) as usize
        };
        self.sample.results[result].shape.iter().enumerate().map(size).collect()
    }

    /// The elements of all its tensors.
    pub fn work(&self) -> usize {
        let results = (0..self.sample.results.len()).map(|result| self.result_shape(result));
        let count = |shape: Vec<usize>| shape.into_iter().fold(1, usize::saturating_mul);
        self.shapes().into_iter().chain(results).map(count).fold(1, usize::saturating_add)
    }

    /// A dtype of the sample, as it is in this variation.
    pub fn moved(&self, dtype: DType) -> DType {
        match (dtype, self.sample.drawn, self.dtype) {
            (own, drawn, now) if own == drawn => now,
            (DType::C64, DType::F32, DType::F64 | DType::C128) => DType::C128,
            (DType::F32, DType::C64, DType::C128) => DType::F64,
            (own, ..) => own,
        }
    }

    pub fn dtype_of(&self, tensor: &Tensor) -> DType {
        self.moved(tensor.dtype.unwrap_or(self.sample.drawn))
    }

    /// With each factor that cannot apply at its plain level.
    pub fn tidied(mut self) -> Self {
        let (shapes, sample) = (self.shapes(), self.sample.clone());
        let is_first_written = matches!(self.style, Style::InPlace | Style::OutIsInput);
        let gives_its_like = shapes.first() == Some(&self.result_shape(0)) && !sample.is_list;
        let suits = match self.style {
            Style::InPlace => sample.in_place.is_some() && gives_its_like,
            Style::Out => sample.has_out,
            Style::OutIsInput => sample.has_out && gives_its_like && sample.results[0].dtype == sample.drawn,
            Style::Twice => {
                shapes.len() > 1
                    && shapes[0] == shapes[1]
                    && matches!((sample.tensors[0].range, sample.tensors[1].range), (Some([a, _]), Some([b, _])) if a >= 0.0 || b < 0.0)
            }
            _ => true,
        };
        if !suits || (self.phase != Phase::Forward && matches!(self.style, Style::Out | Style::OutIsInput)) {
            self.style = Style::Function;
        }
        self.second = self.second.filter(|_| self.phase == Phase::Backward);
        let may_conjugate =
            self.phase == Phase::Forward && matches!(self.style, Style::Function | Style::Out);
        let dtypes = Vec::from_iter(sample.tensors.iter().map(|own| self.dtype_of(own)));
        for (at, (operand, shape)) in self.operands.iter_mut().zip(&shapes).enumerate() {
            let (own, is_free) = (operand.arrangement, sample.tensors[at].range.is_some());
            // What has no gradient may be a running statistic, which other flags than the sample's would write.
            let may_be_state = at > 0 && !sample.tensors[at].has_grad && !sample.is_elementwise;
            let is_written = sample.tensors[at].is_written || may_be_state || (at == 0 && is_first_written);
            operand.is_conjugated &= may_conjugate && dtypes[at].is_complex() && is_free && !is_written;
            let repeats = own.repeats_elements() && (!is_free || is_written);
            // The gradient of a broadcast argument is a sum, whose overflow the order of the terms decides.
            let is_summed = self.phase == Phase::Backward && shapes.iter().any(|other| other != shape);
            operand.fill = operand.fill.filter(|(_, unusual)| !(is_summed && *unusual == Some(Trait::Large)));
            // No derivative is defined at NaN.
            operand.fill =
                operand.fill.filter(|own| self.phase == Phase::Forward || own.1 != Some(Trait::Nan));
            if !own.suits(shape) || repeats || (at == 1 && self.style == Style::Twice) {
                operand.arrangement = Arrangement::Plain;
            } else if own == Arrangement::Broadcast && !(at > 0 && sample.is_elementwise) {
                operand.arrangement = Arrangement::Expanded;
            }
            operand.fill = operand.fill.filter(|_| is_free && !(at == 1 && self.style == Style::Twice));
        }
        let has_target = match self.phase {
            Phase::Backward => self.chain.is_empty() && self.target != Arrangement::Broadcast,
            _ => self.style == Style::Out && !self.target.repeats_elements(),
        };
        if !has_target || !self.target.suits(&self.result_shape(self.result)) {
            self.target = Arrangement::Plain;
        }
        self
    }

    pub fn traits(&self) -> Traits {
        let arranged = |test: fn(Arrangement) -> bool| self.operands.iter().any(|own| test(own.arrangement));
        let is_a_view = self.target != Arrangement::Plain;
        let held = [
            (Trait::Empty, self.shapes().iter().any(|shape| shape.contains(&0))),
            (Trait::Strided, arranged(|own| !matches!(own, Arrangement::Plain | Arrangement::Broadcast))),
            (Trait::Strided, self.operands.iter().any(|own| own.is_conjugated)),
            (Trait::Second, self.second.is_some()),
            (Trait::Broadcast, arranged(|own| own == Arrangement::Broadcast)),
            (Trait::Aliased, matches!(self.style, Style::Twice | Style::OutIsInput)),
            (Trait::InPlace, self.style == Style::InPlace),
            (Trait::Out, matches!(self.style, Style::Out | Style::OutIsInput)),
            (Trait::IntoView, self.style == Style::Out && is_a_view),
            (Trait::Cotangent, self.phase == Phase::Backward && is_a_view),
            (Trait::Scalar, self.scalars.iter().any(|(_, own)| is_extreme(own))),
            (Trait::Threads, self.threads.is_some_and(|threads| threads > 1)),
        ];
        let values = self.operands.iter().filter_map(|own| own.fill?.1);
        held.into_iter().filter(|(_, has)| *has).map(|(own, _)| own).chain(values).collect()
    }
}
