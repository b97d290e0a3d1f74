//! One call of one op, described by the factors that a bug may depend on.

mod arrangement;
mod fairness;
pub mod relation;
mod shapes;

use faultline_program::{Builder, DType, Fill, Form, Input, Op, Program, Step};
use strum::VariantArray;

use crate::traits::{self, Traits};
pub use arrangement::Arrangement;
pub use relation::Relation;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, VariantArray)]
pub enum Style {
    Function,
    Method,
    InPlace,
    Out,
    /// `out=` is the first argument.
    OutIsInput,
    /// One tensor is the first two arguments.
    Twice,
}

impl Style {
    pub fn form(self) -> Form {
        match self {
            Self::Function | Self::Twice => Form::Function,
            Self::Method => Form::Method,
            Self::InPlace => Form::InPlace,
            Self::Out | Self::OutIsInput => Form::Out,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Operand {
    pub arrangement: Arrangement,
    pub fill: Fill,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Trial {
    pub(crate) op: Op,
    pub(crate) dtype: DType,
    /// Free of each other, so that any may shrink. [`Self::shapes`] says what each is.
    pub(crate) sizes: Vec<usize>,
    pub(crate) operands: Vec<Operand>,
    pub(crate) style: Style,
    /// Of the `out=` tensor.
    pub(crate) target: Arrangement,
    /// NaN lies wherever the op has promised not to look.
    pub(crate) stale: bool,
    pub(crate) threads: Option<u32>,
    pub(crate) relation: Relation,
    /// More than one for a fault that comes and goes.
    pub(crate) passes: u32,
}

impl Trial {
    pub(crate) fn plain(op: Op, dtype: DType, sizes: Vec<usize>, operands: usize) -> Self {
        Self {
            op,
            dtype,
            sizes,
            operands: vec![Operand { arrangement: Arrangement::Plain, fill: Fill::normal(1.0) }; operands],
            style: Style::Function,
            target: Arrangement::Plain,
            stale: false,
            threads: None,
            relation: Relation::None,
            passes: 1,
        }
    }

    pub fn op(&self) -> &Op {
        &self.op
    }

    pub(crate) fn traits(&self) -> Traits {
        traits::of(&self.program().unwrap_or_default(), self.threads)
            .map(|(_, traits)| traits)
            .unwrap_or_default()
    }

    /// Its stale NaN lies in freed memory, which the allocator may hand to the op or not.
    pub(crate) fn needs_luck(&self) -> bool {
        self.stale && !self.style.form().overwrites()
    }

    pub fn threads(&self) -> Option<u32> {
        self.threads
    }

    /// With each factor that cannot apply to it at its plain level.
    pub(crate) fn tidied(mut self) -> Self {
        let Some(shapes) = self.shapes() else { return self };
        let written = matches!(self.style, Style::InPlace | Style::OutIsInput);
        for (index, (operand, shape)) in self.operands.iter_mut().zip(&shapes).enumerate() {
            let broadcasts = match self.op {
                Op::Addmm { .. } | Op::Baddbmm { .. } => index == 0,
                _ => index > 0 && self.op.is_elementwise(),
            };
            let own = &mut operand.arrangement;
            if !own.suits(shape) || (index == 0 && written && own.repeats_elements()) {
                *own = Arrangement::Plain;
            } else if *own == Arrangement::Broadcast && !broadcasts {
                *own = Arrangement::Expanded;
            }
        }
        let result = self.result_shape(&shapes).unwrap_or_default();
        if self.style != Style::Out || self.target.repeats_elements() || !self.target.suits(&result) {
            self.target = Arrangement::Plain;
        }
        let broadcast = self.operands.iter().any(|operand| operand.arrangement == Arrangement::Broadcast);
        if self.relation == Relation::LastRow && (broadcast || relation::batched(&self.op, &shapes).is_none())
        {
            self.relation = Relation::None;
        }
        self
    }

    /// It reads the twin first, if it has one, and then the result. `None` if it is not valid.
    pub fn program(&self) -> Option<Program> {
        let shapes = self.shapes()?;
        let result = self.result_shape(&shapes)?;
        if self.style == Style::Twice && shapes.get(1) != shapes.first() {
            return None;
        }
        let program = Program::build(self.dtype, |p| match self.passes {
            1 => self.write(p, &shapes, &result),
            passes => _ = p.repeat(passes, |p| self.write(p, &shapes, &result)),
        });
        program.check().is_ok().then_some(program)
    }

    fn write(&self, p: &mut Builder, shapes: &[Vec<usize>], result: &[usize]) {
        let mut args = NAMES[..shapes.len()].to_vec();
        for (index, (operand, shape)) in self.operands.iter().zip(shapes).enumerate() {
            match index {
                1 if self.style == Style::Twice => args[1] = args[0],
                0 if self.stale && self.op.ignores_first() => {
                    operand.arrangement.make(p, args[0], shape, Fill::Nan)
                }
                _ => operand.arrangement.make(p, args[index], shape, operand.fill),
            }
        }
        self.relation.write(p, &self.op, &args, shapes);
        let (form, out) = (self.style.form(), if self.style == Style::Out { "out" } else { args[0] });
        if self.style == Style::Out {
            self.target.make(p, out, result, if self.stale { Fill::Nan } else { Fill::ZEROS });
        }
        if form.overwrites() {
            p.call(out, self.op.clone(), &args, form).read(out);
        } else if self.stale {
            // An allocator most often hands this memory out again, for the result. In a lap of its
            // own, a case file runs the op once, and does not time it in a loop.
            p.step(Step::Input(Input::new("stale", result, self.op.result_dtype(self.dtype), Fill::Nan)));
            p.free(&["stale"]).lap("op", |p| _ = p.call("out", self.op.clone(), &args, form)).read("out");
        } else {
            p.call("out", self.op.clone(), &args, form).read("out");
        }
    }
}
