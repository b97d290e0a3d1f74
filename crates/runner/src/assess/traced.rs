//! The ruling on one call of a traced script, for which the script waits.

use std::collections::BTreeMap;
use std::path::Path;

use faultline_oracle::tolerance::is_harmless;
use faultline_oracle::{Certainty, Comparison, Expected};
use faultline_program::{DType, Fill, HostTensor, Op, Program};

use super::values::{Tensors, given, load};

/// With how sure it is, if the result is wrong.
type Compared = (Comparison, Option<Certainty>);

fn compare(expected: &Expected, actual: &HostTensor) -> Compared {
    let comparison = expected.compare(actual);
    let certainty = comparison.damage.as_ref().map(|damage| match expected.certainty(actual) {
        Certainty::Wrong if is_harmless(actual.dtype, damage.worst_error) => Certainty::Doubtful,
        certainty => certainty,
    });
    (comparison, certainty)
}

/// The line that `Event::Call` describes.
pub fn rule_on_call(folder: &Path, file: &str, op: Option<Op>) -> String {
    let compared = load(folder, file).and_then(|tensors| match op {
        Some(op) => by_the_oracle(op, tensors, &folder.join(Path::new(file).file_name().unwrap_or_default())),
        None => given("it", &tensors).map(|(actual, expected)| compare(&expected, actual)),
    });
    match &compared {
        Ok((_, Some(Certainty::Doubtful))) => "wrong doubtful".into(),
        Ok((_, Some(Certainty::NonFinite))) => "wrong nonfinite".into(),
        Ok((_, Some(_))) => "wrong".into(),
        Ok((comparison, None)) => {
            comparison.mostly_unchecked().map_or("right".into(), |why| format!("unchecked {why}"))
        }
        Err(why) => format!("unchecked {}", why.replace('\n', " ")),
    }
}

/// The result `actual` of `op`, and what the oracle makes of the other tensors, which are its arguments.
pub fn of_the_oracle(name: &str, op: Op, mut tensors: Tensors) -> Result<(HostTensor, Expected), String> {
    let actual = tensors.remove("actual").ok_or("it came without its result")?;
    let program = Program::build(actual.dtype, |p| {
        // The fill only makes each input come from the stream of its name.
        tensors.iter().for_each(|(name, tensor)| _ = p.input(name, &tensor.shape, Fill::normal(1.0)));
        p.op(name, op, &tensors.keys().map(String::as_str).collect::<Vec<_>>()).read(name);
    });
    program.check().map_err(|refused| refused.why)?;
    let expected = program.is_portable().then(|| faultline_oracle::expect(&program, &tensors).remove(0));
    Ok((actual, expected.ok_or("the reference lacks its dtype")?))
}

/// Leaves the references at `path` if the call is wrong.
fn by_the_oracle(op: Op, tensors: Tensors, path: &Path) -> Result<Compared, String> {
    let (actual, expected) = of_the_oracle("it", op, tensors)?;
    let compared = compare(&expected, &actual);
    if compared.1.is_some() {
        let honest = expected.honest();
        if honest.shape != actual.shape {
            return Err("the reference has another shape".into());
        }
        let truth = HostTensor::from_f64(DType::F64, actual.shape, expected.truth().iter().copied());
        let references = BTreeMap::from([("truth".into(), truth), ("honest".into(), honest)]);
        faultline_protocol::tensors::save(path, &references).map_err(|cause| cause.to_string())?;
    }
    Ok(compared)
}
