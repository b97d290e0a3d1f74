//! The tensors that a job read back, against their references.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use faultline_oracle::{Comparison, Expected};
use faultline_program::HostTensor;
use faultline_record::{Coverage, Damage, Pattern, Repeats, Spots};

use crate::observed::Observed;

pub type Tensors = BTreeMap<String, HostTensor>;

#[derive(Debug, Default)]
pub struct Values {
    /// The first that was found.
    pub damage: Option<Damage>,
    pub error_ratio: Option<f64>,
    /// The largest of the results' relative errors.
    pub error: Option<f64>,
    /// Of the read that was repeated most, or that failed.
    pub repeats: Option<Repeats>,
    /// Why a tensor could not be read.
    pub unread: Option<String>,
    /// Why one of the results could not be judged.
    pub unjudged: Option<String>,
    /// `None` where there was nothing to judge.
    pub coverage: Option<Coverage>,
    /// Some result is the end of a whole model.
    pub whole_model: bool,
    /// A script gave no honest run, which might have explained the damage.
    pub lacks_honest_run: bool,
    /// Some result has so few values that its error is a matter of luck.
    pub few: bool,
    pub marginal: bool,
    /// What the results were held against.
    pub references: BTreeSet<String>,
    /// The call that gave the damaged result, in words.
    pub culprit: Option<String>,
    pub spots: Vec<Spots>,
}

pub fn load(folder: &Path, file: &str) -> Result<Tensors, String> {
    let name = Path::new(file).file_name().unwrap_or_default();
    faultline_protocol::tensors::load(&folder.join(name))
        .map_err(|cause| format!("cannot read a result back: {cause}"))
}

/// The result `actual`, and the references that came with it.
pub fn given<'a>(name: &str, tensors: &'a Tensors) -> Result<(&'a HostTensor, Expected), String> {
    let part = |part: &str| tensors.get(part).ok_or(format!("`{name}` came without its {part}"));
    let actual = part("actual")?;
    let dtype = tensors.get("like").unwrap_or(actual).dtype;
    let mut expected = Expected::given(name, dtype, part("truth")?, tensors.get("honest"))
        .ok_or(format!("the truth and the honest run of `{name}` differ in shape"))?;
    if tensors.contains_key("modelled") {
        expected = expected.modelled();
    }
    if tensors.contains_key("input") {
        expected = expected.of_input();
    }
    if let Some(conventions) = tensors.get("conventions") {
        expected = expected.with_conventions(conventions);
    }
    if let Some(disputed) = tensors.get("doubts") {
        expected = expected.with_disputes(disputed);
    }
    Ok((actual, if tensors.contains_key("whole_model") { expected.of_whole_model() } else { expected }))
}

/// One read of a tensor.
pub(super) struct Judged {
    /// The same for each repeat.
    pub key: String,
    /// `None` for an input that is read only to see that it is unchanged.
    pub result: Option<String>,
    pub comparison: Comparison,
}

impl Values {
    /// `results` name the first reads. The rest are of inputs. `with_spots` keeps what an exported script needs.
    pub fn of_program(
        seen: &Observed,
        folder: &Path,
        expected: &[Expected],
        results: &[&String],
        with_spots: bool,
    ) -> Self {
        let (mut spots, mut error) = (BTreeMap::new(), None::<f64>);
        let mut last: Option<(usize, HostTensor, Comparison)> = None;
        let mut values = Self::gather(seen.tensors.iter().map(|(read, file)| {
            let actual = load(folder, file)?.into_values().next().ok_or("a result file is empty")?;
            // Most repeats give the same bits, which need no second look.
            let known = last
                .take()
                .filter(|(same, before, _)| same == read && *before == actual)
                .map(|(.., comparison)| comparison);
            let comparison = match known {
                Some(comparison) => comparison,
                None => {
                    let expected =
                        expected.get(*read).ok_or("the worker read a tensor that the program does not")?;
                    let comparison = expected.compare(&actual);
                    let (is_wrong, is_result) = (comparison.damage.is_some(), *read < results.len());
                    if with_spots && (is_wrong || (is_result && !spots.contains_key(read))) {
                        spots.insert(*read, expected.spots(&actual, is_wrong, &[]));
                    }
                    if is_result {
                        error = error.into_iter().chain(expected.relative_error(&actual)).reduce(f64::max);
                    }
                    comparison
                }
            };
            last = Some((*read, actual, comparison.clone()));
            Ok(Judged { key: read.to_string(), result: results.get(*read).copied().cloned(), comparison })
        }));
        for (read, own) in spots {
            let name = results.get(read).map_or("an input", |name| name);
            values.spots.extend(own.into_iter().map(|own| Spots { place: (read, name.into(), 0), ..own }));
        }
        values.error = error;
        values.references.insert("faultline's own f64 code".into());
        values.few = expected.iter().any(Expected::is_few);
        values.unjudged = values.unjudged.or(seen.unjudged.clone());
        values
    }

    pub fn of_script(seen: &Observed, folder: &Path) -> Self {
        let (mut whole_model, mut lacks_honest_run, mut error) = (false, None, None::<f64>);
        let mut values = Self::gather(seen.compared.iter().map(|(name, file)| {
            let tensors = load(folder, file)?;
            whole_model |= tensors.contains_key("whole_model");
            let ((actual, expected), is_bare) = (given(name, &tensors)?, !tensors.contains_key("honest"));
            error = error.into_iter().chain(expected.relative_error(actual)).reduce(f64::max);
            let comparison = if is_bare { expected.without_honest_run() } else { expected }.compare(actual);
            if comparison.damage.is_some() {
                lacks_honest_run.get_or_insert(is_bare && comparison.error_ratio.is_some());
            }
            Ok(Judged { key: name.clone(), result: Some(name.clone()), comparison })
        }));
        values.references.extend((!seen.compared.is_empty()).then(|| "the script's own".into()));
        values.references.extend(seen.traced_ops.map(|_| "the trace's".into()));
        (values.lacks_honest_run, values.error) = (lacks_honest_run.unwrap_or_default(), error);
        if let Some(ops) = seen.traced_ops {
            let coverage = values.coverage.get_or_insert_default();
            (coverage.ops, coverage.unchecked_ops) = (ops, seen.untraced.clone());
        }
        (values.whole_model, values.unjudged) = (whole_model, values.unjudged.or(seen.unjudged.clone()));
        values
    }

    pub(super) fn gather(reads: impl Iterator<Item = Result<Judged, String>>) -> Self {
        let (mut values, mut counts, mut measurable) =
            (Self::default(), HashMap::<String, Repeats>::new(), true);
        for judged in reads {
            let Ok(Judged { key, result, comparison }) = judged.map_err(|why| values.unread = Some(why))
            else {
                continue;
            };
            let count = counts.entry(key).or_insert(Repeats { failed: 0, of: 0 });
            (count.failed, count.of) = (count.failed + u32::from(comparison.damage.is_some()), count.of + 1);
            measurable &= comparison.error_ratio.is_some();
            values.error_ratio =
                values.error_ratio.into_iter().chain(comparison.error_ratio).reduce(f64::max);
            if let Some(name) = result {
                values.coverage.get_or_insert_default().add(&comparison.coverage);
                let why =
                    comparison.mostly_unchecked().map(|why| format!("`{name:.200}` was not checked: {why}"));
                values.unjudged = values.unjudged.or(why);
            }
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
