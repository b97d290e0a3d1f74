//! What is told of a fault: its name, its summary and its case file.

use std::fmt::Write;

use faultline_program::{DType, Program, Step};
use faultline_record::{Backend, Device, Outcome, Phase};
use toml_writer::{ToTomlValue, TomlStringBuilder};

use crate::traits::{Trait, Traits};

#[derive(Debug, Clone)]
pub struct Story {
    /// As PyTorch names it.
    pub op: String,
    /// As its case file does.
    pub title: String,
    /// The ops that follow it in compiled code.
    pub after: Vec<String>,
    pub phase: Phase,
    pub outcome: Outcome,
    pub traits: Traits,
    pub dtypes: Vec<DType>,
    /// It fails with every seed that was tried, and not with the sweep's alone.
    pub any_seed: bool,
    /// The time ran out while it was being shrunk.
    pub cut_short: bool,
    pub comes_and_goes: bool,
    /// Models are made of such ops.
    pub is_common: bool,
    /// The dispatcher's ops that it computes with, where they are known.
    pub kernels: Vec<String>,
}

/// The dtypes of one kind most often share a kernel's code.
pub fn kin(dtype: DType) -> u8 {
    match dtype {
        DType::F16 | DType::Bf16 => 0,
        _ if dtype.is_exact() => 1,
        _ if dtype.is_complex() => 2,
        _ => 3,
    }
}

/// A trigger or a control.
pub struct Written {
    pub program: Program,
    pub dtype: DType,
    pub threads: Option<u32>,
    pub compiler: Option<&'static str>,
}

/// Whether its file means the same program in another dtype. Stated values and dtypes stay as they are.
pub fn follows_its_dtype(program: &Program, dtype: DType) -> bool {
    let names_one = |own: &faultline_program::Argument| {
        own.leaves().iter().any(|own| matches!(own, faultline_program::Argument::Dtype(_)))
    };
    program.flatten().all(|step| match step {
        Step::Input(input) => input.given.is_none() || input.dtype != dtype,
        Step::Operator(own) => !own.args.iter().chain(own.kwargs.values()).any(names_one),
        _ => true,
    })
}

impl Story {
    pub fn new(op: &str, outcome: Outcome, traits: Traits, dtype: DType) -> Self {
        Self {
            op: op.into(),
            title: op.into(),
            after: Vec::new(),
            phase: Phase::Forward,
            outcome,
            traits,
            dtypes: vec![dtype],
            any_seed: true,
            cut_short: false,
            comes_and_goes: false,
            is_common: true,
            kernels: Vec::new(),
        }
    }

    /// Whether one fix would probably mend both: they fail alike, under the same conditions, in related code.
    pub fn shares_a_cause(&self, other: &Self) -> bool {
        // A large power overflows as a large value does, and a tiny one underflows.
        let conditions = |own: &Self| {
            let plain = |own| if matches!(own, Trait::Scalar | Trait::Tiny) { Trait::Large } else { own };
            Traits::from_iter(own.traits.iter().copied().map(plain))
        };
        // A write that strays may crash as well.
        let fails_alike = self.outcome == other.outcome
            || [self, other].iter().all(|own| own.traits.contains(&Trait::IntoView))
            || [self, other].iter().all(|own| own.outcome.is_wrong_result());
        let is_part = |one: &Self, whole: &Self| {
            let mut names = whole
                .kernels
                .iter()
                .map(|own| own.trim_start_matches("native_").trim_start_matches("linalg_"));
            let uses = names.any(|name| name == one.op || name == one.title);
            let has_its_kernels = !one.kernels.is_empty()
                && one.kernels.iter().all(|own| whole.kernels.contains(own))
                && (!one.traits.is_empty() || one.kernels == whole.kernels);
            // As `conv1d` and `conv2d`, or `tril` and `triu`.
            let differing = Vec::from_iter(one.op.chars().zip(whole.op.chars()).filter(|(a, b)| a != b));
            let is_twin = one.op.len() == whole.op.len()
                && matches!(differing[..], [(letter, _)] if letter.is_numeric() || !one.traits.is_empty());
            let is_alike = conditions(one) == conditions(whole);
            (one.phase == whole.phase || one.phase == Phase::Forward)
                && if one.op == whole.op {
                    conditions(one).is_subset(&conditions(whole))
                } else {
                    is_alike && (uses || has_its_kernels || is_twin)
                }
        };
        let shares_dtypes =
            self.dtypes.iter().any(|own| other.dtypes.iter().any(|dtype| kin(*own) == kin(*dtype)));
        // Strides are handled by code that all dtypes share, and values are not.
        let is_of_layouts = self.op == other.op
            && [Trait::Strided, Trait::Out, Trait::Cotangent]
                .iter()
                .any(|own| self.traits.contains(own) && other.traits.contains(own));
        fails_alike && (shares_dtypes || is_of_layouts) && (is_part(self, other) || is_part(other, self))
    }

    /// Those that it is known to depend on.
    fn shown_traits(&self) -> impl Iterator<Item = Trait> {
        let implied = |own: Trait| own == Trait::Out && self.traits.contains(&Trait::IntoView);
        self.traits.iter().copied().filter(move |&own| !self.cut_short && !implied(own))
    }

    fn family(&self, backend: Backend) -> String {
        let phase = if self.phase == Phase::Forward { String::new() } else { format!("-{}", self.phase) };
        let title = self.title.trim_matches('_').to_lowercase();
        format!("{backend}-{title}{phase}-{}", self.outcome).replace([':', '_', '.'], "-")
    }

    /// The same for a fault whatever seed found it, in whichever dtype.
    pub fn name(&self, backend: Backend) -> String {
        let traits: String = self.shown_traits().map(|own| format!("-{own}")).collect();
        self.family(backend) + &traits + if self.cut_short { "-unshrunk" } else { "" }
    }

    /// Whether that is its name, or that of the same failure with only some of its traits.
    pub fn falls_under(&self, name: &str, backend: Backend) -> bool {
        let is_own = |traits: &str| {
            let others = self
                .traits
                .iter()
                .fold(traits, |rest, own| rest.strip_prefix(&format!("-{own}")).unwrap_or(rest));
            others.is_empty()
        };
        name == self.name(backend) || name.strip_prefix(&self.family(backend)).is_some_and(is_own)
    }

    /// The name of its scenario, and of its file.
    pub fn stem(&self, backend: Backend) -> String {
        let some = self.dtypes.iter().filter(|_| !DType::FLOATS.iter().all(|own| self.dtypes.contains(own)));
        some.fold(self.name(backend), |name, dtype| format!("{name}-{dtype}"))
    }

    pub fn summary(&self) -> String {
        let symptom = match self.outcome {
            Outcome::NonFinite if self.traits.contains(&Trait::Infinite) => "gives NaN or a wrong infinity",
            Outcome::NonFinite => "gives NaN or infinity",
            Outcome::Crash => "crashes",
            Outcome::Timeout => "hangs",
            Outcome::Oom => "runs out of memory",
            Outcome::Error => "breaks a rule of its own",
            _ => "is wrong",
        };
        let unshrunk = self.cut_short.then_some("in a program that is not fully shrunk");
        let conditions = self.shown_traits().filter(|own| *own != Trait::Second);
        let traits: Vec<&str> = conditions.map(Trait::words).chain(unshrunk).collect();
        let sometimes = if self.comes_and_goes { " now and then" } else { "" };
        let subject = match self.phase {
            Phase::Backward if self.traits.contains(&Trait::Second) => {
                format!("the second derivative of {}", self.title)
            }
            Phase::Backward => format!("the gradient of {}", self.title),
            Phase::ForwardMode => format!("the forward-mode derivative of {}", self.title),
            Phase::Compiled => self
                .after
                .iter()
                .fold(format!("compiled {}", self.title), |all, op| format!("{all} then {op}")),
            _ => self.title.clone(),
        };
        format!("{subject} {symptom}{sometimes} {}", traits.join(", ")).trim_end().into()
    }

    /// The text of the file.
    pub fn source(&self, device: &Device, seed: u64, trigger: &Written, control: Option<&Written>) -> String {
        let packages = device.packages.iter().filter(|(name, _)| *name != "python");
        let stack: Vec<String> = packages.map(|(name, version)| format!("{name} {version}")).collect();
        let quoted = |text: String| TomlStringBuilder::new(&text).as_basic().to_toml_value();
        let mut text = String::new();
        if self.cut_short {
            text +=
                "# The time ran out before it was fully shrunk. A sweep of this op alone may get further.\n";
        }
        if !self.any_seed {
            _ = writeln!(text, "# It fails for some inputs only. Run or export it with --seed {seed}.");
        }
        // A write that strays may do any of these from one run to the next.
        let strays = [Outcome::Wrong, Outcome::NonFinite, Outcome::Crash];
        let symptom = if self.traits.contains(&Trait::IntoView) && strays.contains(&self.outcome) {
            format!("{:?}", strays.map(|outcome| outcome.to_string()))
        } else {
            quoted(self.outcome.to_string())
        };
        _ = write!(
            text,
            "summary = {}\nreported_on = {}\noriginal = {{ backend = \"{}\" }}\nbackends = [\"{2}\"]\ndtypes = {:?}\nsymptom = {symptom}\n",
            quoted(self.summary()),
            quoted(format!("{} on {}, by `faultline sweep`", stack.join(", "), device.name)),
            device.backend,
            self.dtypes.iter().map(DType::to_string).collect::<Vec<_>>(),
        );
        text += &self.case("[trigger]", trigger, false);
        text + &control
            .map(|own| self.case("[[control]]", own, trigger.compiler.is_some()))
            .unwrap_or_default()
    }

    fn case(&self, heading: &str, own: &Written, follows_compiled: bool) -> String {
        let dtype = (!self.dtypes.contains(&own.dtype)).then(|| format!("dtype = \"{}\"\n", own.dtype));
        let threads = own.threads.map(|threads| format!("threads = {threads}\n"));
        let compile = own.compiler.map(|name| format!("compile = \"{name}\"\n"));
        let eager = follows_compiled.then(|| "name = \"eager\"\ncompile = false\n".into());
        let settings = String::from_iter([dtype, threads, compile.or(eager)].into_iter().flatten());
        format!(
            "\n{heading}\n{settings}steps = {}\n",
            faultline_casefile::write_steps(&own.program, own.dtype)
        )
    }
}

#[cfg(test)]
mod tests {
    use faultline_program::Step;
    use faultline_scenario::Work;

    use super::*;
    use crate::Trial;
    use crate::fault::Fault;

    fn fault(trial: Trial, traits: &[Trait], cut_short: bool) -> Fault {
        let (dtypes, traits) = (vec![trial.dtype], traits.iter().copied().collect());
        Fault { trial, outcome: Outcome::Wrong, traits, dtypes, control: None, any_seed: false, cut_short }
    }

    #[test]
    fn a_fault_claims_only_traits_that_shrinking_has_tried() {
        let trial = Trial::plain(faultline_program::Op::Abs, DType::F32, vec![2], 1);
        let traits = [Trait::Strided, Trait::Out, Trait::IntoView, Trait::Large];
        let [shrunk, unshrunk] = [false, true].map(|cut_short| fault(trial.clone(), &traits, cut_short));
        assert_eq!(shrunk.story().name(Backend::TorchCpu), "torch-cpu-abs-wrong-strided-into-view-large");
        assert_eq!(unshrunk.story().name(Backend::TorchCpu), "torch-cpu-abs-wrong-unshrunk");
        assert_eq!(unshrunk.story().summary(), "abs is wrong in a program that is not fully shrunk");
        let earlier =
            ["wrong", "wrong-strided-large", "wrong-into-view", "wrong-nan", "crash", "wrong-unshrunk"];
        let covers = |fault: &Fault| {
            earlier.map(|name| fault.story().falls_under(&format!("torch-cpu-abs-{name}"), Backend::TorchCpu))
        };
        assert_eq!(covers(&shrunk), [true, true, true, false, false, false]);
        assert_eq!(covers(&unshrunk), [true, true, true, false, false, true]);
    }

    #[test]
    fn a_cause_is_shared_only_by_related_code_under_the_same_conditions() {
        let story = |op, kernels: &[&str], traits: &[Trait], dtype| Story {
            kernels: kernels.iter().map(|&own| own.into()).collect(),
            ..Story::new(op, Outcome::Wrong, traits.iter().copied().collect(), dtype)
        };
        let norm = story("vector_norm", &[], &[Trait::Large], DType::F32);
        let shares = |other: Story| norm.shares_a_cause(&other) && other.shares_a_cause(&norm);
        assert!(shares(story("normalize", &["linalg_vector_norm"], &[Trait::Scalar], DType::F64)));
        assert!(shares(story("vector_norm", &[], &[Trait::Large, Trait::Out], DType::F32)));
        assert!(!shares(story("normalize", &["linalg_vector_norm"], &[Trait::Strided], DType::F32)));
        assert!(!shares(story("vector_norm", &[], &[Trait::Large], DType::C64)));
        assert!(!shares(story("sum", &["sum"], &[Trait::Large], DType::F32)));
        let plain = |op| story(op, &[], &[], DType::F32);
        assert!(
            plain("conv1d").shares_a_cause(&plain("conv2d")) && !plain("le").shares_a_cause(&plain("lt"))
        );
    }

    #[test]
    fn every_trial_comes_back_from_its_file() {
        let (generator, device) =
            (crate::Generator::new(5, &[], &[]), Device::new(Backend::TorchCpu, "a \"CPU\"".into()));
        for trial in (0..4000).filter_map(|index| generator.trial(index)) {
            let (written, traits) = (trial.program().unwrap(), Vec::from_iter(trial.traits()));
            let source = fault(trial, &traits, false).source(&device, 1);
            let scenario = faultline_casefile::parse("case.toml", &source)
                .unwrap_or_else(|why| panic!("{why}\n{source}"));
            let Work::Program(read) = scenario.all_claims().remove(0).trigger.work else { panic!() };
            let untimed = |step: &&Step| !matches!(step, Step::Bench { .. });
            assert!(read.flatten().filter(untimed).eq(written.flatten()), "{source}");
        }
    }
}
