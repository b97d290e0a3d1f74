//! The faults that are no news.

use std::collections::HashSet;

use faultline_program::DType;
use faultline_record::{Case, Device, Profile, Role};
use faultline_scenario::{Scenario, Setting, Work};

use crate::fault::Fault;
use crate::traits;

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Known {
    pub scenarios: Vec<Scenario>,
    /// The name and dtype of each finding of this machine's earlier sweeps.
    pub found: HashSet<(String, DType)>,
}

impl Known {
    pub(crate) fn has(&self, fault: &Fault, dtype: DType, device: &Device) -> bool {
        self.found.iter().any(|(name, own)| *own == dtype && fault.falls_under(name, device.backend))
            || self.scenarios.iter().any(|scenario| expects(scenario, fault, dtype, device))
    }
}

/// Whether it expects the same op to fail so on this device, with no trait that the fault lacks.
fn expects(scenario: &Scenario, fault: &Fault, dtype: DType, device: &Device) -> bool {
    let setting = Setting::new(Some(dtype), Profile::Quick, scenario.kinship(device));
    scenario.runs_on.has_backend(device.backend)
        && scenario.dtypes.contains(&dtype)
        && scenario.claims(setting).iter().any(|claim| {
            let names = [&*scenario.name, &claim.name, &claim.trigger.name];
            let mut case = Case::new(names, Role::Trigger, device.backend, Some(dtype).into());
            case.outcome = fault.outcome;
            let Work::Program(program) = &claim.trigger.work else { return false };
            scenario.expectation(&case, device).is_some_and(|known| known.explains(claim, &case))
                && traits::of(program, claim.trigger.threads).is_some_and(|(op, traits)| {
                    op.name() == fault.trial.op.name() && traits.is_subset(&fault.traits)
                })
        })
}

#[cfg(test)]
mod tests {
    use faultline_program::Op;
    use faultline_record::{Backend, Outcome};

    use super::*;
    use crate::Trial;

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
            known.has(&fault, dtype, &Device::new(backend, "a CPU".into()))
        };
        assert!(has(Op::Softmax, DType::F16, Backend::CandleCpu));
        assert!(!has(Op::Softmax, DType::F16, Backend::TorchCpu));
        assert!(!has(Op::Softmax, DType::Bf16, Backend::CandleCpu));
        assert!(!has(Op::Cumsum, DType::F16, Backend::CandleCpu));
    }
}
