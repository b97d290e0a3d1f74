//! A script of steps that are not portable carries a few of the reference's values, and no reference.

use faultline_record::{Case, Spots};
use faultline_worker_torch::spelling::{dtype, number, text};

use crate::limits::printed;

/// A list of each true value with how far off it may be.
pub fn values(spots: &Spots) -> String {
    let value = |own: &Option<(Result<i64, f64>, f64)>| match own {
        Some((Ok(whole), _)) => format!("({whole}, 0)"),
        Some((Err(real), limit)) => format!("({}, {})", number(*real), printed(*limit)),
        None => "None".into(),
    };
    format!("[{}]", spots.values.iter().map(value).collect::<Vec<_>>().join(", "))
}

/// The line that holds `variable` to them.
pub fn check(spots: &Spots, variable: &str) -> String {
    let together = spots.together.map(|limit| format!(", {}", printed(limit))).unwrap_or_default();
    let (_, name, leaf) = &spots.place;
    let form = format!("{leaf}, {}, {:?}", dtype(spots.dtype), spots.shape);
    format!("expect({}, {variable}, {form}, {}, {}{together})", text(name), spots.first, values(spots))
}

pub fn why_none(trigger: Option<&Case>) -> String {
    match trigger {
        Some(own)
            if own.coverage.as_ref().is_some_and(|coverage| !coverage.is_nothing())
                || own.damage.is_some() =>
        {
            "its result is one of many right ones, so a script has no values to hold it to".into()
        }
        _ => "its result was not checked, so a script has no values to hold it to".into(),
    }
}
