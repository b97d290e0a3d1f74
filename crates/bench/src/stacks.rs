//! The stacks that take part: each backend, once for each release of its own that was named.

use faultline_envs::Pin;
use faultline_record::Backend;
use faultline_runner::{Missing, RunError, Runner, Target};

#[derive(Debug, Clone)]
pub struct Stack {
    pub backend: Backend,
    /// The pins of the packages that were named at several releases.
    pub release: Option<String>,
    pub target: Result<Target, Missing>,
    pub(crate) pins: Vec<Pin>,
}

/// Every choice of one pin for each package, of those that matter to the backend.
fn choices(backend: Backend, pins: &[Pin]) -> Vec<Vec<Pin>> {
    let is_anothers = |pin: &Pin| {
        faultline_adapters::listed().into_iter().any(|own| faultline_adapters::is_base(own, &pin.package))
    };
    let matters = |pin: &&Pin| {
        faultline_adapters::is_base(backend, &pin.package)
            || (faultline_adapters::is_base(backend, "torch") && !is_anothers(pin))
    };
    let mut own: Vec<Pin> = pins.iter().filter(matters).cloned().collect();
    own.sort_by(|a, b| (&a.package, &a.version).cmp(&(&b.package, &b.version)));
    own.dedup();
    own.chunk_by(|a, b| a.package == b.package).fold(vec![Vec::new()], |chosen, releases| {
        let with_each = |some: &Vec<Pin>| {
            Vec::from_iter(releases.iter().map(|pin| [&some[..], std::slice::from_ref(pin)].concat()))
        };
        chosen.iter().flat_map(with_each).collect()
    })
}

/// Installs and starts them all.
pub fn stacks(runner: &mut Runner, backends: &[Backend], pins: &[Pin]) -> Result<Vec<Stack>, RunError> {
    let mut all = Vec::new();
    for &backend in backends {
        for chosen in choices(backend, pins) {
            let varies = |pin: &&Pin| pins.iter().any(|other| other.package == pin.package && other != *pin);
            let release =
                chosen.iter().filter(varies).map(Pin::to_string).reduce(|all, own| all + " " + &own);
            runner.options.pins.clone_from(&chosen);
            let targets = match runner.targets(backend)? {
                Ok(targets) => targets.into_iter().map(Ok).collect(),
                Err(missing) => vec![Err(missing)],
            };
            all.extend(targets.into_iter().map(|target| Stack {
                backend,
                release: release.clone(),
                target,
                pins: chosen.clone(),
            }));
        }
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backend_runs_once_for_each_release_of_its_own() {
        let pins = ["torch==2.5.1", "onnxruntime==1.20.0", "torch==2.0.1", "numpy==1.26.4"]
            .map(|own| own.parse().unwrap());
        let chosen = |backend: &str| {
            let words = |own: Vec<Pin>| Vec::from_iter(own.iter().map(Pin::to_string)).join(" ");
            Vec::from_iter(choices(backend.parse().unwrap(), &pins).into_iter().map(words))
        };
        assert_eq!(chosen("torch:cpu"), ["numpy==1.26.4 torch==2.0.1", "numpy==1.26.4 torch==2.5.1"]);
        assert_eq!(chosen("onnxruntime:cpu"), ["onnxruntime==1.20.0"]);
        assert_eq!(chosen("candle:cpu"), [""]);
    }
}
