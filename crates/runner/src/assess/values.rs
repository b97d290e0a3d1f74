//! The tensors that a job read back, against their references.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use faultline_oracle::{Comparison, Expected};
use faultline_program::HostTensor;
use faultline_record::{Damage, Pattern, Repeats};

use crate::observed::Observed;

#[derive(Debug, Default)]
pub struct Values {
    /// The first that was found.
    pub damage: Option<Damage>,
    pub error_ratio: Option<f64>,
    /// Of the read that was repeated most, or that failed.
    pub repeats: Option<Repeats>,
    /// Why a tensor could not be judged.
    pub unread: Option<String>,
}

fn load(folder: &Path, file: &str) -> Result<BTreeMap<String, HostTensor>, String> {
    let name = Path::new(file).file_name().unwrap_or_default();
    faultline_protocol::tensors::load(&folder.join(name))
        .map_err(|cause| format!("cannot read a result back: {cause}"))
}

impl Values {
    pub fn of_program(seen: &Observed, folder: &Path, expected: &[Expected]) -> Self {
        let mut last: Option<(usize, HostTensor, Comparison)> = None;
        Self::gather(seen.tensors.iter().map(|(read, file)| {
            let actual = load(folder, file)?.into_values().next().ok_or("a result file is empty")?;
            // Most repeats give the same bits, which need no second look.
            let known = last
                .take()
                .filter(|(same, before, _)| same == read && *before == actual)
                .map(|(.., comparison)| comparison);
            let comparison = match known {
                Some(comparison) => comparison,
                None => expected
                    .get(*read)
                    .ok_or("the worker read a tensor that the program does not")?
                    .compare(&actual),
            };
            last = Some((*read, actual, comparison.clone()));
            Ok((read.to_string(), comparison))
        }))
    }

    pub fn of_script(seen: &Observed, folder: &Path) -> Self {
        Self::gather(seen.compared.iter().map(|(name, file)| {
            let tensors = load(folder, file)?;
            let part = |part: &str| tensors.get(part).ok_or(format!("`{name}` came without its {part}"));
            let expected = Expected::from_reference(name, part("truth")?, part("honest")?)
                .ok_or(format!("the references of `{name}` differ in shape"))?;
            let expected =
                if tensors.contains_key("whole_model") { expected.of_whole_model() } else { expected };
            Ok((name.clone(), expected.compare(part("actual")?)))
        }))
    }

    fn gather(comparisons: impl Iterator<Item = Result<(String, Comparison), String>>) -> Self {
        let (mut values, mut counts, mut measurable) =
            (Self::default(), HashMap::<String, Repeats>::new(), true);
        for compared in comparisons {
            let Ok((read, comparison)) = compared.map_err(|why| values.unread = Some(why)) else { continue };
            let count = counts.entry(read).or_insert(Repeats { failed: 0, of: 0 });
            (count.failed, count.of) = (count.failed + u32::from(comparison.damage.is_some()), count.of + 1);
            measurable &= comparison.error_ratio.is_some();
            values.error_ratio =
                values.error_ratio.into_iter().chain(comparison.error_ratio).reduce(f64::max);
            // A changed input is the cause of whatever else is wrong.
            if values.damage.is_none()
                || comparison.damage.as_ref().is_some_and(|damage| damage.pattern == Pattern::ChangedInput)
            {
                values.damage = comparison.damage;
            }
        }
        values.error_ratio =
            values.error_ratio.filter(|_| measurable).map(|ratio| (ratio * 1e4).ceil() / 1e4);
        values.repeats = counts.into_values().max_by_key(|count| (count.failed, count.of));
        values
    }
}
