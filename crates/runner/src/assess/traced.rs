//! The ruling on one call of a traced script, for which the script waits.

use std::collections::BTreeMap;
use std::path::Path;

use faultline_oracle::Comparison;
use faultline_program::{DType, Fill, HostTensor, Op, Program};

use super::values::{Tensors, given, load};

/// The line that `Event::Call` describes.
pub fn rule_on_call(folder: &Path, file: &str, op: Option<Op>) -> String {
    let compared = load(folder, file).and_then(|tensors| match op {
        Some(op) => by_the_oracle(op, tensors, &folder.join(Path::new(file).file_name().unwrap_or_default())),
        None => given("it", &tensors).map(|(actual, expected)| expected.compare(actual)),
    });
    match &compared {
        Ok(comparison) if comparison.damage.is_some() => "wrong".into(),
        Ok(comparison) => {
            comparison.mostly_unchecked().map_or("right".into(), |why| format!("unchecked {why}"))
        }
        Err(why) => format!("unchecked {}", why.replace('\n', " ")),
    }
}

/// Leaves the references at `path` if the call is wrong.
fn by_the_oracle(op: Op, mut tensors: Tensors, path: &Path) -> Result<Comparison, String> {
    let actual = tensors.remove("actual").ok_or("it came without its result")?;
    let program = Program::build(actual.dtype, |p| {
        // The fill only makes each input come from the stream of its name.
        tensors.iter().for_each(|(name, tensor)| _ = p.input(name, &tensor.shape, Fill::normal(1.0)));
        p.op("it", op, &tensors.keys().map(String::as_str).collect::<Vec<_>>()).read("it");
    });
    program.check().map_err(|refused| refused.why)?;
    let expected = faultline_oracle::expect(&program, &tensors).remove(0);
    let comparison = expected.compare(&actual);
    if comparison.damage.is_some() {
        let honest = expected.honest();
        if honest.shape != actual.shape {
            return Err("the reference has another shape".into());
        }
        let truth = HostTensor::from_f64(DType::F64, actual.shape, expected.truth().iter().copied());
        let references = BTreeMap::from([("truth".into(), truth), ("honest".into(), honest)]);
        faultline_protocol::tensors::save(path, &references).map_err(|cause| cause.to_string())?;
    }
    Ok(comparison)
}
