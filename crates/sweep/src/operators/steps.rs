//! A variation, written as a program's steps.

use faultline_program::{
    Argument, Builder, DType, Derivative, Fill, HostTensor, Input, Operator, Program, Step,
};
use faultline_record::Phase;

use super::catalogue::Sample;
use super::values::Contents;
use super::variation::{Variation, is_scalar};
use crate::trial::{Arrangement, Style};

fn edit(argument: &mut Argument, change: &mut impl FnMut(&mut Argument)) {
    match argument {
        Argument::List(items) => items.iter_mut().for_each(|item| edit(item, change)),
        leaf => change(leaf),
    }
}

impl Variation {
    /// Like the sample's values. Its own ends stand for the op's domain, unless it has too few values to show that.
    fn usual_fill(range: [f64; 2], dtype: DType) -> Fill {
        let short = |value: f64| format!("{value:.1e}").parse().unwrap_or(value);
        let [low, high] = if range[0] < range[1] { range } else { [range[0] / 2.0, range[0]] };
        match (low.min(high), low.max(high)) {
            _ if dtype == DType::Bool => Fill::Uniform { low: 0.0, high: 1.0 },
            (low, high) if dtype.is_exact() => Fill::Uniform {
                low: low.floor().max(-9.0),
                high: high.ceil().min(9.0).max(low.floor().max(-9.0) + 1.0),
            },
            (low, high) => {
                // Inwards, since a rounded end may lie outside the domain.
                let margin = (high - low) / 20.0;
                Fill::Uniform {
                    low: short(low + margin),
                    high: short(high - margin).max(short(low + margin)),
                }
            }
        }
    }

    fn make_input(&self, p: &mut Builder, name: &str, at: usize, shape: &[usize]) {
        let (tensor, operand) = (&self.sample.tensors[at], self.operands[at]);
        let dtype = self.dtype_of(tensor);
        let Some(range) = tensor.range else {
            // Values that are kept lie in a plain tensor of their own, of which a copy is arranged.
            let is_complex = tensor.dtype.unwrap_or(self.sample.drawn).is_complex();
            let own = tensor.values.chunks(1 + usize::from(is_complex)).cycle().take(shape.iter().product());
            let parts = own.flat_map(|own| {
                let parts = [own[0], own.get(1).copied().unwrap_or(0)].map(f64::from_bits);
                parts.into_iter().take(1 + usize::from(dtype.is_complex()))
            });
            operand.arrangement.make_of_values(p, name, &HostTensor::from_f64(dtype, shape.into(), parts));
            return;
        };
        let contents =
            operand.fill.map_or_else(|| Contents::Drawn(Self::usual_fill(range, dtype)), |own| own.0);
        operand.arrangement.make_as(p, name, shape, |name, stored, _| contents.input(name, stored, dtype));
    }

    /// The call of `sample`, with its tensors under `names`.
    fn call(&self, sample: &Sample, names: &[String], out: Vec<String>) -> Option<Operator> {
        let is_own = std::ptr::eq(sample, &*self.sample);
        let name =
            if is_own && self.style == Style::InPlace { sample.in_place.as_ref()? } else { &sample.call };
        let mut call = Operator::named(name, out).ok()?;
        (call.args, call.kwargs) = (sample.args.clone(), sample.kwargs.clone());
        let mut place = 0;
        let mut change = |own: &mut Argument| {
            let other = self.scalars.iter().find(|(at, _)| is_own && is_scalar(own) && *at == place);
            place += usize::from(is_scalar(own));
            let mut axes =
                sample.axes.iter().zip(&self.sizes).filter(|(axis, _)| is_own && axis.with_numbers);
            match own {
                _ if let Some((_, other)) = other => own.clone_from(other),
                Argument::Tensor(name) => *name = names[name.parse::<usize>().unwrap_or(0)].clone(),
                Argument::Dtype(dtype) => *dtype = self.moved(*dtype),
                Argument::Integer(whole)
                    if let Some((_, &size)) = axes.find(|(axis, _)| axis.size as i64 == *whole) =>
                {
                    *whole = size as i64;
                }
                _ => {}
            }
        };
        call.args.iter_mut().chain(call.kwargs.values_mut()).for_each(|own| edit(own, &mut change));
        Some(call)
    }

    /// With `prefix` before each name, so that several can share a program. `None` if it is not valid.
    pub fn program(&self, prefix: &str) -> Option<Program> {
        let mut written = None;
        let program = Program::build(self.dtype, |p| written = self.write(p, prefix));
        written.and(program.check().ok()).map(|_| program)
    }

    fn write(&self, p: &mut Builder, prefix: &str) -> Option<()> {
        let (sample, shapes) = (&*self.sample, self.shapes());
        let letters = ('a'..='w').map(String::from).chain((0..).map(|count| format!("t{count}")));
        let mut names = Vec::from_iter(letters.take(shapes.len()).map(|name| format!("{prefix}{name}")));
        for (at, shape) in shapes.iter().enumerate() {
            match at {
                1 if self.style == Style::Twice => names[1] = names[0].clone(),
                _ if self.operands[at].is_conjugated => {
                    let plain = format!("{}_plain", names[at]);
                    self.make_input(p, &plain, at, shape);
                    let mut conjugate = Operator::named("torch.conj", vec![names[at].clone()]).ok()?;
                    conjugate.args.push(Argument::Tensor(plain));
                    p.step(Step::Operator(conjugate));
                }
                _ => self.make_input(p, &names[at], at, shape),
            }
        }
        let count = sample.results.len();
        let numbered = |stem: &str, at: usize| {
            format!("{prefix}{stem}{}", if count > 1 { at.to_string() } else { String::new() })
        };
        let mut results = Vec::from_iter((0..count).map(|at| numbered("result", at)));
        let mut call = self.call(sample, &names, results.clone())?;
        if self.style == Style::Out {
            let targets = Vec::from_iter((0..count).map(|at| numbered("target", at)));
            for (at, name) in targets.iter().enumerate() {
                let (shape, dtype) = (self.result_shape(at), self.moved(sample.results[at].dtype));
                let arrangement = if self.target.suits(&shape) { self.target } else { Arrangement::Plain };
                make(p, arrangement, Input::new(name, &shape, dtype, Fill::ONES));
            }
            let mut targets = targets.into_iter().map(Argument::Tensor);
            call.kwargs.insert(
                "out".into(),
                if sample.is_list { Argument::List(targets.collect()) } else { targets.next()? },
            );
        } else if self.style == Style::OutIsInput {
            call.kwargs.insert("out".into(), Argument::Tensor(names[0].clone()));
        }
        let cotangent = (self.phase == Phase::Backward && self.target != Arrangement::Plain).then(|| {
            let (name, dtype) = (format!("{prefix}cotangent"), self.moved(sample.results[self.result].dtype));
            make(
                p,
                self.target,
                Input::new(&name, &self.result_shape(self.result), dtype, Fill::normal(1.0)),
            );
            name
        });
        p.step(Step::Operator(call));
        let mut last = results[self.result].clone();
        for (at, link) in self.chain.iter().enumerate() {
            results = vec![format!("{prefix}then{at}")];
            p.step(Step::Operator(self.call(link, &[last], results.clone())?));
            last = results[0].clone();
        }
        if self.phase != Phase::Forward {
            let is_tracked = |at: &usize| sample.tensors[*at].has_grad;
            let mut of = Vec::from_iter((0..shapes.len()).filter(is_tracked).map(|at| names[at].clone()));
            of.dedup();
            of.truncate(3);
            of = self.second.map_or(of, |[first, _]| vec![names[first].clone()]);
            let is_forward = self.phase == Phase::ForwardMode;
            results = if is_forward {
                vec![format!("{prefix}tangent")]
            } else {
                of.iter().map(|name| format!("{name}_grad")).collect()
            };
            let mut derivative = Derivative::new(is_forward, last, of, results.clone());
            derivative.directions.extend(cotangent);
            p.step(Step::Derivative(derivative));
            if let Some([_, second]) = self.second {
                let out = vec![format!("{prefix}second_grad")];
                let gradient = std::mem::replace(&mut results, out.clone()).remove(0);
                p.step(Step::Derivative(Derivative::new(false, gradient, vec![names[second].clone()], out)));
            }
        }
        results.iter().for_each(|name| _ = p.read(name));
        Some(())
    }
}

fn make(p: &mut Builder, arrangement: Arrangement, input: Input) {
    arrangement.make_as(p, &input.name, &input.shape, |name, stored, _| {
        Input::new(name, stored, input.dtype, input.fill)
    });
}
