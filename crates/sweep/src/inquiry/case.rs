//! A fault as a case file.

use std::fmt::Write;

use faultline_program::DType;
use faultline_record::{Backend, Device, Outcome};

use super::Fault;
use crate::Trial;
use crate::traits::Trait;

impl Fault {
    fn shown_traits(&self) -> impl Iterator<Item = Trait> {
        self.traits
            .iter()
            .copied()
            .filter(|&own| own != Trait::Out || !self.traits.contains(&Trait::StridedOut))
    }

    /// The same for a fault whatever seed found it, in whichever dtype.
    pub fn name(&self, backend: Backend) -> String {
        let traits: String = self.shown_traits().map(|own| format!("-{own}")).collect();
        format!("{backend}-{}-{}{traits}", self.trial.op.name(), self.outcome).replace([':', '_'], "-")
    }

    /// The name of its scenario, and of its file.
    pub fn stem(&self, backend: Backend) -> String {
        let some = self.dtypes.iter().filter(|_| self.dtypes.len() < DType::FLOATS.len());
        some.fold(self.name(backend), |name, dtype| format!("{name}-{dtype}"))
    }

    pub fn summary(&self) -> String {
        let symptom = match self.outcome {
            Outcome::NonFinite => "gives NaN or infinity",
            Outcome::Crash => "crashes",
            Outcome::Timeout => "hangs",
            Outcome::Oom => "runs out of memory",
            Outcome::Error => "breaks a rule of its own",
            _ => "is wrong",
        };
        let traits: Vec<&str> = self.shown_traits().map(Trait::words).collect();
        let sometimes = if self.trial.passes > 1 { " now and then" } else { "" };
        format!("{} {symptom}{sometimes} {}", self.trial.op.name(), traits.join(", ")).trim_end().into()
    }

    /// The text of the file.
    pub fn source(&self, device: &Device, seed: u64) -> String {
        let packages = device.packages.iter().filter(|(name, _)| *name != "python");
        let stack: Vec<String> = packages.map(|(name, version)| format!("{name} {version}")).collect();
        let quoted = |text: String| serde_json::Value::from(text).to_string();
        let mut text = String::new();
        if self.cut_short {
            text +=
                "# The time ran out before it was fully shrunk. A sweep of this op alone may get further.\n";
        }
        if !self.any_seed {
            _ = writeln!(text, "# It fails for some inputs only. Run it with --seed {seed}.");
        }
        _ = write!(
            text,
            "summary = {}\nreported_on = {}\noriginal = {{ backend = \"{}\" }}\nbackends = [\"{2}\"]\ndtypes = {:?}\nsymptom = \"{}\"\n",
            quoted(self.summary()),
            quoted(format!("{} on {}, by `faultline sweep`", stack.join(", "), device.name)),
            device.backend,
            self.dtypes.iter().map(DType::to_string).collect::<Vec<_>>(),
            self.outcome,
        );
        text += &self.case("[trigger]", &self.trial);
        text + &self.control.as_ref().map(|control| self.case("[[control]]", control)).unwrap_or_default()
    }

    fn case(&self, heading: &str, trial: &Trial) -> String {
        let dtype = (!self.dtypes.contains(&trial.dtype)).then(|| format!("dtype = \"{}\"\n", trial.dtype));
        let threads = trial.threads.map(|threads| format!("threads = {threads}\n"));
        let steps = faultline_casefile::write_steps(&trial.program().unwrap_or_default(), trial.dtype);
        format!("\n{heading}\n{}{}steps = {steps}\n", dtype.unwrap_or_default(), threads.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use faultline_program::Step;
    use faultline_scenario::Work;

    use super::*;

    #[test]
    fn every_trial_comes_back_from_its_file() {
        let (generator, device) =
            (crate::Generator::new(5, &[], &[]), Device::new(Backend::TorchCpu, "a \"CPU\"".into()));
        for trial in (0..4000).filter_map(|index| generator.trial(index)) {
            let (written, dtypes) = (trial.program().unwrap(), vec![trial.dtype]);
            let fault = Fault {
                trial,
                outcome: Outcome::Wrong,
                traits: [].into(),
                dtypes,
                control: None,
                any_seed: false,
                cut_short: false,
            };
            let source = fault.source(&device, 1);
            let scenario = faultline_casefile::parse("case.toml", &source)
                .unwrap_or_else(|why| panic!("{why}\n{source}"));
            let Work::Program(read) = scenario.all_claims().remove(0).trigger.work else { panic!() };
            let untimed = |step: &&Step| !matches!(step, Step::Bench { .. });
            assert!(read.flatten().filter(untimed).eq(written.flatten()), "{source}");
        }
    }
}
