//! From `grad` and `jvp` to the calls that autograd needs: a tensor has to be tracked before it is used.

use std::collections::HashSet;

use crate::{Argument, Derivative, Operator, Program, ProgramError, Step};

/// The steps of a checked program, with a helper's calls in place of each derivative.
pub fn lower(program: &Program) -> Result<Vec<Step>, ProgramError> {
    let all: Vec<&Step> = program.flatten().collect();
    let derivatives: Vec<(&Step, &Derivative)> = all
        .iter()
        .filter_map(|&step| if let Step::Derivative(own) = step { Some((step, own)) } else { None })
        .collect();
    let mut forward = derivatives.iter().filter(|(_, own)| own.forward);
    if let Some((_, first)) = forward.next()
        && let Some((step, _)) =
            forward.find(|(_, own)| (&own.of, &own.directions) != (&first.of, &first.directions))
    {
        return Err(step.error("every `jvp` of a case has to have the same `of` and tangents".into()));
    }
    Lowering { all, bound: HashSet::new(), cotangents: HashSet::new(), seeds: 0 }.block(&program.steps, None)
}

struct Lowering<'p> {
    all: Vec<&'p Step>,
    bound: HashSet<&'p String>,
    /// The results that have a seeded cotangent already.
    cotangents: HashSet<&'p String>,
    seeds: u32,
}

/// A tensor that is still to be tracked, with the step that asks for that.
type Waiting<'p> = (&'p String, &'p Step, &'p Derivative);

fn tensor(name: &str) -> Argument {
    Argument::Tensor(name.into())
}

fn helper(name: &str, args: Vec<Argument>, out: Vec<String>, derivative: &Derivative) -> Step {
    let mut helper = Operator::helper(name, args, out);
    helper.line = derivative.line;
    Step::Operator(helper)
}

impl<'p> Lowering<'p> {
    fn block(&mut self, steps: &'p [Step], around: Option<&'p Step>) -> Result<Vec<Step>, ProgramError> {
        let (mut lowered, mut waiting) =
            (Vec::new(), around.map(|block| self.bind(block)).unwrap_or_default());
        for step in steps {
            let used: Vec<&String> = step.flatten().into_iter().flat_map(Step::uses).collect();
            for own in waiting.extract_if(.., |(name, ..)| used.contains(name)) {
                self.track(own, &mut lowered)?;
            }
            match step {
                Step::Derivative(derivative) => self.derive(derivative, &mut lowered),
                _ => {
                    let mut own = step.clone();
                    if let Some(body) = own.body_mut() {
                        *body = self.block(step.body(), Some(step))?;
                    }
                    lowered.push(own);
                }
            }
            if step.body().is_empty() {
                waiting.extend(self.bind(step));
            }
        }
        waiting.into_iter().try_for_each(|own| self.track(own, &mut lowered))?;
        Ok(lowered)
    }

    /// Those of a step's results that a derivative is taken for: once backward and once forward at the most.
    fn bind(&mut self, step: &'p Step) -> Vec<Waiting<'p>> {
        let mut waiting = Vec::new();
        for name in step.results() {
            self.bound.insert(name);
            self.cotangents.remove(name);
            let mut wanted = [None, None];
            for &later in self.all.iter().skip_while(|own| !std::ptr::eq(**own, step)).skip(1) {
                if let Step::Derivative(own) = later
                    && own.of.contains(name)
                {
                    wanted[usize::from(own.forward)].get_or_insert((name, later, own));
                }
                if later.results().contains(&name) {
                    break;
                }
            }
            waiting.extend(wanted.into_iter().flatten());
        }
        waiting
    }

    fn seeded(&mut self, like: &str, name: &str, derivative: &Derivative) -> Step {
        self.seeds += 1;
        helper("direction", vec![tensor(like), Argument::Seed(self.seeds)], vec![name.into()], derivative)
    }

    fn track(&mut self, (name, step, own): Waiting<'p>, lowered: &mut Vec<Step>) -> Result<(), ProgramError> {
        if !own.forward {
            lowered.push(helper(
                "tracked",
                vec![tensor(name)],
                vec![format!("%{name} at first"), name.clone()],
                own,
            ));
            return Ok(());
        }
        let tangent = match own.of.iter().zip(&own.directions).find(|(of, _)| *of == name) {
            Some((_, tangent)) if self.bound.contains(tangent) => tangent.clone(),
            Some((_, tangent)) => {
                return Err(step.error(format!("make `{tangent}` before any step uses `{name}`")));
            }
            None => {
                lowered.push(self.seeded(name, "%tangent", own));
                "%tangent".into()
            }
        };
        lowered.push(helper("with_tangent", vec![tensor(name), tensor(&tangent)], vec![name.clone()], own));
        Ok(())
    }

    fn derive(&mut self, own: &'p Derivative, lowered: &mut Vec<Step>) {
        if own.forward {
            return lowered.push(helper("tangent_of", vec![tensor(&own.result)], own.out.clone(), own));
        }
        let cotangent = own.directions.first().cloned().unwrap_or(format!("%cotangent of {}", own.result));
        if own.directions.is_empty() && self.cotangents.insert(&own.result) {
            lowered.push(self.seeded(&own.result, &cotangent, own));
        }
        let starts = own.of.iter().map(|name| tensor(&format!("%{name} at first"))).collect();
        let args = vec![
            tensor(&own.result),
            Argument::List(starts),
            tensor(&cotangent),
            Argument::Flag(self.is_derived(own)),
        ];
        lowered.push(helper("gradients", args, own.out.clone(), own));
    }

    /// Whether a later derivative is taken of something that comes from this one.
    fn is_derived(&self, own: &Derivative) -> bool {
        let mut derived: HashSet<&String> = own.out.iter().collect();
        let later =
            self.all.iter().skip_while(|step| !matches!(step, Step::Derivative(it) if std::ptr::eq(it, own)));
        later.skip(1).any(|step| {
            if step.uses().iter().any(|name| derived.contains(name)) {
                derived.extend(step.results());
            }
            matches!(step, Step::Derivative(it) if derived.contains(&it.result))
        })
    }
}
