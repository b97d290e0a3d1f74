//! The results of a program that is not portable, against the references that its check has found.

use std::path::Path;

use faultline_oracle::{Comparison, Expected};
use faultline_program::HostTensor;
use faultline_protocol::Checked;
use faultline_record::Spots;

use super::traced::of_the_oracle;
use super::values::{Judged, Values, given, load};

/// A result, its reference, and the values that another right run may give differently.
fn evidence(checked: &Checked, folder: &Path) -> Result<Option<(HostTensor, Expected, Vec<bool>)>, String> {
    let Some(tensors) = checked.file.as_ref().map(|file| load(folder, file)).transpose()? else {
        return Ok(None);
    };
    let ties =
        tensors.get("ties").map(|ties| ties.values().map(|mark| mark != 0.0).collect()).unwrap_or_default();
    let (actual, expected) = match checked.op.clone() {
        Some(op) => of_the_oracle("%result", op, tensors)?,
        None => given(&checked.name, &tensors).map(|(actual, expected)| (actual.clone(), expected))?,
    };
    Ok(Some((actual, expected, ties)))
}

fn culprit(checked: &Checked) -> String {
    let line = checked.line.map(|line| format!(" on line {line}")).unwrap_or_default();
    let call = match &*checked.call {
        "read" | "input" => String::new(),
        "gradients" => format!("from `grad`{line}, "),
        "tangent_of" => format!("from `jvp`{line}, "),
        call => format!("from `{call}`{line}, "),
    };
    format!("{call}against {}", checked.reference)
}

impl Values {
    pub fn of_checked(all: &[Checked], folder: &Path) -> Self {
        let (mut found, mut right_spots) = (Self::default(), Vec::new());
        let values = Self::gather(all.iter().enumerate().map(|(index, checked)| {
            let unchecked =
                || Comparison::unchecked(checked.doubt.as_deref().unwrap_or_default(), checked.values);
            let mut comparison = unchecked();
            if let Some((actual, expected, ties)) = evidence(checked, folder)? {
                let own = expected.compare(&actual);
                let is_wrong = own.damage.is_some();
                if !is_wrong || checked.doubt.is_none() {
                    let spots = checked.place.iter().flat_map(|place| {
                        expected
                            .spots(&actual, is_wrong, &ties)
                            .into_iter()
                            .map(|own| Spots { place: place.clone(), ..own })
                    });
                    if is_wrong && found.culprit.is_none() {
                        (found.culprit, found.spots) = (Some(culprit(checked)), spots.collect());
                    } else if checked.is_result && checked.doubt.is_none() {
                        right_spots.extend(spots);
                    }
                    found.few |= expected.is_few() && own.error_ratio != Some(0.0);
                    found.references.insert(checked.reference.clone());
                    comparison = own;
                }
            }
            comparison.damage.iter_mut().for_each(|damage| damage.tensor.clone_from(&checked.name));
            Ok(Judged {
                key: index.to_string(),
                result: checked.is_result.then(|| checked.name.clone()),
                comparison,
            })
        }));
        let spots = if values.damage.is_some() { found.spots } else { right_spots };
        Self { few: found.few, references: found.references, culprit: found.culprit, spots, ..values }
    }
}
