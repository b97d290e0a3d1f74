use crate::{Call, DType, Fill, Form, Input, Mark, Op, Program, Step, View};

/// Writes a program one step at a time. Inputs take the builder's dtype.
#[derive(Debug)]
pub struct Builder {
    dtype: DType,
    steps: Vec<Step>,
}

impl Program {
    pub fn build(dtype: DType, write: impl FnOnce(&mut Builder)) -> Self {
        let mut builder = Builder { dtype, steps: Vec::new() };
        write(&mut builder);
        Self { steps: builder.steps }
    }
}

fn owned(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().to_owned()).collect()
}

impl Builder {
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn step(&mut self, step: Step) -> &mut Self {
        self.steps.push(step);
        self
    }

    pub fn input(&mut self, name: &str, shape: &[usize], fill: Fill) -> &mut Self {
        self.step(Step::Input(Input::new(name, shape, self.dtype, fill)))
    }

    pub fn op(&mut self, out: &str, op: Op, args: &[&str]) -> &mut Self {
        self.call(out, op, args, Form::Function)
    }

    pub fn call(&mut self, out: &str, op: Op, args: &[&str], form: Form) -> &mut Self {
        self.step(Step::Call(Call { out: out.into(), op, args: owned(args), form }))
    }

    pub fn view(&mut self, out: &str, of: &str, view: View) -> &mut Self {
        self.step(Step::View { out: out.into(), of: of.into(), view })
    }

    pub fn free(&mut self, names: &[impl AsRef<str>]) -> &mut Self {
        self.step(Step::Free { names: owned(names) })
    }

    /// Empties the cache, and samples memory to show what that gave back.
    pub fn empty_cache(&mut self) -> &mut Self {
        self.step(Step::EmptyCache).sample(Mark::Emptied)
    }

    pub fn sample(&mut self, mark: Mark) -> &mut Self {
        self.step(Step::Sample { mark })
    }

    pub fn read(&mut self, name: &str) -> &mut Self {
        self.step(Step::Read { name: name.into() })
    }

    pub fn inspect(&mut self, name: &str) -> &mut Self {
        self.step(Step::Inspect { name: name.into() })
    }

    pub fn repeat(&mut self, times: u32, body: impl FnOnce(&mut Self)) -> &mut Self {
        self.repeat_within(times, times, 0.0, body)
    }

    pub fn repeat_within(
        &mut self,
        least: u32,
        most: u32,
        seconds: f64,
        body: impl FnOnce(&mut Self),
    ) -> &mut Self {
        self.step(Step::Repeat { least, most, seconds, steps: self.block(body) })
    }

    pub fn each(
        &mut self,
        name: &str,
        shapes: &[Vec<usize>],
        fill: Fill,
        body: impl FnOnce(&mut Self),
    ) -> &mut Self {
        let input = Input::new(name, &[], self.dtype, fill);
        self.step(Step::Each { input, shapes: shapes.into(), steps: self.block(body) })
    }

    pub fn lap(&mut self, label: &str, body: impl FnOnce(&mut Self)) -> &mut Self {
        self.step(Step::Lap { label: label.into(), steps: self.block(body) })
    }

    pub fn bench(&mut self, label: &str, seconds: f64, body: impl FnOnce(&mut Self)) -> &mut Self {
        self.step(Step::Bench { label: label.into(), seconds, steps: self.block(body) })
    }

    fn block(&self, body: impl FnOnce(&mut Self)) -> Vec<Step> {
        Program::build(self.dtype, body).steps
    }
}
