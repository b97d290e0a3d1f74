//! From the program that a case states to the one that a worker runs.

use crate::check::Checker;
use crate::{Builder, Call, Fill, Op, Program, ProgramError, Step, View};

impl Program {
    /// Adds a read of every input that is alive at the end, so that a changed input is seen.
    #[must_use]
    pub fn with_input_checks(&self) -> Self {
        let mut alive: Vec<&String> = Vec::new();
        for step in self.flatten() {
            alive.retain(|&name| match step {
                Step::Free { names } => !names.contains(name),
                Step::Call(call) => call.out != *name,
                _ => !step.results().contains(&name) && !step.writes().contains(&name),
            });
            if let Step::Input(input) = step
                && input.fill != Fill::Empty
            {
                alive.push(&input.name);
            }
        }
        let reads = alive.into_iter().map(|name| Step::Read { name: name.clone() });
        // An operator that is timed after all reads may write what it does not declare.
        let is_timed_last = !self.is_portable() && matches!(self.steps.last(), Some(Step::Bench { .. }));
        let (before, after) = self.steps.split_at(self.steps.len() - usize::from(is_timed_last));
        let is_made =
            |read: &Step| before.iter().flat_map(Step::flatten).any(|step| step.binds() == read.uses().pop());
        Self {
            steps: before.iter().cloned().chain(reads.filter(is_made)).chain(after.iter().cloned()).collect(),
        }
    }

    /// Replaces each composite op and each derivative by the calls that it stands for.
    pub fn lower(&self) -> Result<Self, ProgramError> {
        let lowered = Self { steps: lower(&self.steps, &mut Checker::default(), false)? };
        let derives = self.flatten().any(|step| matches!(step, Step::Derivative(_)));
        if derives { crate::autograd::lower(&lowered).map(|steps| Self { steps }) } else { Ok(lowered) }
    }
}

fn lower(steps: &[Step], checker: &mut Checker, shapes_vary: bool) -> Result<Vec<Step>, ProgramError> {
    let mut lowered = Vec::new();
    for step in steps {
        let fail = |why| step.error(why);
        if let Step::Call(call @ Call { op: Op::BmmAttention { slice }, .. }) = step {
            if shapes_vary || call.form.overwrites() || call.args.contains(&call.out) {
                return Err(fail("needs fixed shapes, and a result of its own".into()));
            }
            checker.step(step)?;
            let (q, out) = (checker.get(&call.args[0]).map_err(fail)?, checker.get(&call.out).map_err(fail)?);
            let write = |p: &mut Builder| attention(p, call, *slice, q.layout.shape[2], &out.layout.shape);
            lowered.extend(Program::build(q.dtype, write).steps);
            continue;
        }
        let mut step = step.clone();
        let each = matches!(step, Step::Each { .. });
        if let Step::Each { input, shapes, .. } = &step
            && let Some(last) = shapes.last()
        {
            checker.step(&Step::Input(input.with_shape(last)))?;
        }
        match step.body_mut() {
            Some(body) => *body = lower(body, checker, shapes_vary || each)?,
            None => checker.step(&step)?,
        }
        lowered.push(step);
    }
    Ok(lowered)
}

/// The calls that diffusers' plain and sliced attention processors come down to.
fn attention(p: &mut Builder, call: &Call, slice: Option<usize>, dim: usize, shape: &[usize]) {
    let attend = |p: &mut Builder, out: &str, [q, k, v]: [&str; 3]| {
        p.op("%scaled", Op::Scale { factor: 1.0 / (dim as f64).sqrt() }, &[q])
            .view("%keys", k, View::permute(&[0, 2, 1]))
            .op("%scores", Op::Matmul, &["%scaled", "%keys"])
            .op("%scores", Op::Softmax, &["%scores"])
            .op(out, Op::Matmul, &["%scores", v])
            .free(&["%scaled", "%keys", "%scores"]);
    };
    let args = [0, 1, 2].map(|index| call.args[index].as_str());
    let Some(slice) = slice else { return attend(p, &call.out, args) };
    p.input(&call.out, shape, Fill::ZEROS);
    for start in (0..shape[0]).step_by(slice) {
        let heads = View::narrow(0, start, slice.min(shape[0] - start));
        let parts = ["%q", "%k", "%v"];
        for (part, whole) in parts.into_iter().zip(args) {
            p.view(part, whole, heads.clone());
        }
        attend(p, "%part", parts);
        p.view("%target", &call.out, heads)
            .call("%target", Op::Copy, &["%part"], crate::Form::Out)
            .free(&["%q", "%k", "%v", "%part", "%target"]);
    }
}
