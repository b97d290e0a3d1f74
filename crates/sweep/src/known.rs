//! The faults that are no news.

use std::collections::HashSet;

use faultline_program::{DType, Step};
use faultline_record::{Case, Device, Phase, Profile, Role};
use faultline_scenario::{Scenario, Setting, Work};

use crate::fault::Story;
use crate::traits;

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Known {
    pub scenarios: Vec<Scenario>,
    /// The name and dtype of each finding of this machine's earlier sweeps.
    pub found: HashSet<(String, DType)>,
}

impl Known {
    pub(crate) fn has(&self, fault: &Story, dtype: DType, device: &Device) -> bool {
        self.found.iter().any(|(name, own)| *own == dtype && fault.falls_under(name, device.backend))
            || self.scenarios.iter().any(|scenario| expects(scenario, fault, dtype, device))
    }
}

/// Whether the trigger is the fault's op in its phase, with no trait that the fault lacks.
fn is_like(trigger: &faultline_scenario::Case, fault: &Story) -> bool {
    let Work::Program(program) = &trigger.work else { return false };
    let derivative =
        program.flatten().find_map(|step| if let Step::Derivative(own) = step { Some(own) } else { None });
    let phase = match derivative {
        _ if trigger.compile.is_some() => Phase::Compiled,
        Some(own) if own.forward => Phase::ForwardMode,
        Some(_) => Phase::Backward,
        None => Phase::Forward,
    };
    let is_named = |name: &str| {
        name.trim_matches('_') == fault.title.rsplit('.').next().unwrap_or_default().trim_matches('_')
    };
    phase == fault.phase
        && traits::of(program, trigger.threads)
            .is_some_and(|(name, traits)| is_named(&name) && traits.is_subset(&fault.traits))
}

/// Whether it expects such a trigger to fail so on this device.
fn expects(scenario: &Scenario, fault: &Story, dtype: DType, device: &Device) -> bool {
    let setting = Setting::new(Some(dtype), Profile::Quick, scenario.kinship(device));
    scenario.runs_on.has_backend(device.backend)
        && scenario.dtypes.contains(&dtype)
        && scenario.claims(setting).iter().any(|claim| {
            let names = [&*scenario.name, &claim.name, &claim.trigger.name];
            let mut case = Case::new(names, Role::Trigger, device.backend, Some(dtype).into());
            case.outcome = fault.outcome;
            scenario.expectation(&case, device).is_some_and(|known| known.explains(claim, &case))
                && is_like(&claim.trigger, fault)
        })
}

#[cfg(test)]
mod tests {
    use faultline_program::Op;
    use faultline_record::{Backend, Outcome};

    use super::*;
    use crate::Trial;
    use crate::fault::Fault;

    #[test]
    fn a_scenario_excuses_its_own_op_dtype_and_backend_alone() {
        let source = r#"
            backends = ["candle:cpu"]
            dtypes = ["f16"]
            expect = [{ outcome = "fail" }]
            trigger.steps = [
              { input = "a", shape = [4096] },
              { op = "cast", args = "a", out = "b", dtype = "f16" },
              { op = "softmax", args = "b", out = "c" },
              { op = "cast", args = "c", dtype = "f16" },
            ]"#;
        let known = Known {
            scenarios: vec![faultline_casefile::parse("a.toml", source).unwrap()],
            ..Known::default()
        };
        let has = |op, dtype, backend| {
            let fault = Fault::new(Trial::plain(op, dtype, vec![3000], 1), Outcome::Wrong, true);
            known.has(&fault.story(), dtype, &Device::new(backend, "a CPU".into()))
        };
        assert!(has(Op::Softmax, DType::F16, Backend::CandleCpu));
        assert!(!has(Op::Softmax, DType::F16, Backend::TorchCpu));
        assert!(!has(Op::Softmax, DType::Bf16, Backend::CandleCpu));
        assert!(!has(Op::Cumsum, DType::F16, Backend::CandleCpu));
    }
}
