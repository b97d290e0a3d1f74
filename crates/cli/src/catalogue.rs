//! The scenarios that there are.

use faultline_runner::Selection;
use faultline_scenario::Scenario;

pub fn all() -> Vec<Scenario> {
    vec![
        faultline_second_model_oom::scenario(),
        faultline_attention_1024::scenario(),
        faultline_half_precision_ops::scenario(),
        faultline_memory_creep::scenario(),
        faultline_get_backend::scenario(),
        faultline_narrow_sums::scenario(),
        faultline_shader_loop_cap::scenario(),
    ]
}

/// What the filters name; with none, everything.
pub fn select(filters: &[String]) -> anyhow::Result<Vec<Selection>> {
    let scenarios = all();
    if filters.is_empty() {
        return Ok(scenarios.into_iter().map(Selection::from).collect());
    }
    let found = filters
        .iter()
        .map(|filter| Selection::matching(filter, &scenarios))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(Selection::merge(found.concat()))
}

#[cfg(test)]
mod tests {
    use faultline_record::{Kinship, Profile};
    use faultline_scenario::{Setting, Work};

    use super::*;

    #[test]
    fn every_program_is_valid_in_every_setting() {
        for scenario in all() {
            for (&dtype, profile) in
                scenario.dtypes.iter().flat_map(|dtype| [(dtype, Profile::Quick), (dtype, Profile::Full)])
            {
                for claim in scenario.claims(Setting::new(Some(dtype), profile, Kinship::Analogue)) {
                    for (_, case) in claim.cases() {
                        let Work::Program(program) = &case.work else { continue };
                        let checked =
                            program.with_input_checks().check().and_then(|_| program.lower()?.check());
                        assert!(
                            checked.is_ok(),
                            "{}/{}/{} {dtype}: {checked:?}",
                            scenario.name,
                            claim.name,
                            case.name
                        );
                    }
                }
            }
        }
    }

    #[test]
    fn every_expectation_names_claims_and_cases_that_exist() {
        for scenario in all() {
            let claims = scenario.all_claims();
            for known in &scenario.expectations {
                assert!(
                    known.claims.iter().all(|start| claims.iter().any(|claim| claim.name.starts_with(start))),
                    "{known:?}"
                );
                assert!(
                    known.cases.iter().all(|name| claims
                        .iter()
                        .flat_map(|claim| claim.cases())
                        .any(|(_, case)| case.name == *name)),
                    "{known:?}"
                );
            }
        }
    }
}
