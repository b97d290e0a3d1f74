//! From the answers of a dtype's checks to its grade, with the reasons in words.

use std::time::Instant;

use faultline_program::DType;
use faultline_record::{Checkup, Grade, Graded, Scrubber, on_one_line};

use crate::check::{Answer, Check, Kind};
use crate::sheet::Sheet;

const NAMED: usize = 3;
const LONGEST_MESSAGE: usize = 200;

/// The first few, and a count of the others.
fn names(checks: &[&Check]) -> String {
    let mut all = Vec::from_iter(checks.iter().map(|check| &*check.name));
    all.dedup();
    match all.split_at(all.len().min(NAMED)) {
        (named, []) => named.join(", "),
        (named, rest) => format!("{} and {} more", named.join(", "), rest.len()),
    }
}

/// What is wrong, if anything is, and the best grade that this leaves.
fn fault(check: &Check, sheet: &Sheet) -> Option<(Grade, String)> {
    let what = match &check.answer {
        Answer::Wrong(words) | Answer::Inexact(words) => words,
        Answer::Crashed(_) => "crashes the process",
        Answer::Failed(_) => "stops with an error",
        _ => return None,
    };
    let plainly = format!("{} {what}", check.name);
    Some(match &check.kind {
        Kind::Common | Kind::Timed if !matches!(check.answer, Answer::Inexact(_)) => (Grade::Broken, plainly),
        Kind::Known(bug, _) if sheet.confirmed(&bug.name).is_some() => {
            (Grade::Caution, format!("known bug {}: {}", bug.name, bug.summary))
        }
        _ => (Grade::Caution, plainly),
    })
}

/// A common op that the backend lacks. Programs do without the others.
fn is_missed(check: &Check) -> bool {
    matches!((&check.kind, &check.answer), (Kind::Common, Answer::Lacking(_)))
}

/// Whether most models go wrong or stop in this dtype.
pub fn is_to_avoid(sheet: &Sheet, dtype: DType, graded: &Graded) -> bool {
    graded.grade == Grade::Broken || sheet.checks.iter().any(|own| own.dtype == dtype && is_missed(own))
}

fn graded(sheet: &Sheet, dtype: DType) -> Graded {
    let mut graded = Graded::default();
    let Some(device) = &sheet.device else {
        let why = if sheet.missing.is_some() { "the backend did not start" } else { "the time ran out" };
        graded.reasons.push(why.into());
        return graded;
    };
    if !device.has_dtype(dtype) {
        graded.reasons.push(format!("this device does not compute in {dtype}"));
        return graded;
    }
    let checks = Vec::from_iter(sheet.checks.iter().filter(|check| check.dtype == dtype));
    let those =
        |test: &dyn Fn(&Check) -> bool| Vec::from_iter(checks.iter().copied().filter(|own| test(own)));
    let is_lacking = |check: &Check| matches!(check.answer, Answer::Lacking(_));

    let mut found: Vec<(Grade, String)> = Vec::new();
    for fault in checks.iter().filter_map(|check| fault(check, sheet)) {
        found.extend(Some(fault).filter(|fault| !found.contains(fault)));
    }
    found.sort_by_key(|(grade, _)| *grade != Grade::Broken);
    let (right, wrong) = (those(&|own| own.answer == Answer::Right), those(&|own| own.answer.is_fault()));
    let common = those(&|own| matches!(own.kind, Kind::Common));
    let judged = common.iter().filter(|own| own.answer == Answer::Right || own.answer.is_fault()).count();
    let mut add = |grade, checks: Vec<&Check>, words: &str| {
        found.extend((!checks.is_empty()).then(|| (grade, format!("{words} {}", names(&checks)))));
    };
    add(
        Grade::Caution,
        those(&|own| own.answer == Answer::FellBack),
        "the CPU, and not this device, computes",
    );
    add(Grade::Caution, those(&is_missed), &format!("a model stops with an error in {dtype} if it needs"));
    let silent = those(&|own| matches!(own.answer, Answer::Silent(_)));
    let waited =
        silent.iter().map(|own| if let Answer::Silent(seconds) = own.answer { seconds } else { 0.0 });
    let waited = waited.fold(f64::MAX, f64::min);
    add(Grade::NotChecked, silent, &format!("the device hangs or is slow: no answer in {waited:.0} s from"));
    add(
        Grade::NotChecked,
        those(&|own| own.answer == Answer::NoMemory),
        "there was too little free memory for",
    );
    add(Grade::NotChecked, those(&|own| own.answer == Answer::NoTime), "there was no time for");
    add(
        Grade::NotChecked,
        those(&|own| matches!(own.answer, Answer::Unjudged(_))),
        "nothing could be told of",
    );
    add(
        Grade::Ok,
        those(&|own| is_lacking(own) && !is_missed(own)),
        "not tried, since this backend lacks it:",
    );

    let has = |grade: &Grade| found.iter().any(|(own, _)| own == grade);
    graded.grade =
        [Grade::Broken, Grade::Caution, Grade::NotChecked].into_iter().find(has).unwrap_or(Grade::Ok);
    // Without most of the common ops, too little is known to say that a dtype can be used.
    if 2 * judged <= common.len() && graded.grade != Grade::Broken {
        graded.grade = Grade::NotChecked;
        // What it lacks is then the first thing to know.
        found.sort_by_key(|(_, reason)| !reason.starts_with("a model stops"));
    }
    (graded.right, graded.wrong) = (right.len() as u32, wrong.len() as u32);
    graded.unchecked = checks.len() as u32 - graded.right - graded.wrong;
    if graded.grade == Grade::Ok {
        graded.reasons.push(format!("all {} checks that ran were right", graded.right));
    }
    graded.reasons.extend(found.into_iter().map(|(_, reason)| reason));
    let other = sheet.computed_in.iter().find(|(asked, _)| *asked == Some(dtype).into());
    graded
        .reasons
        .extend(other.map(|(_, other)| format!("the runtime computes some or all of it in {other}")));
    graded
}

/// Whether every common op ran on the device in this dtype, and was right.
pub fn is_usable(sheet: &Sheet, dtype: DType, graded: &Graded) -> bool {
    let mut common = sheet.checks.iter().filter(|own| own.dtype == dtype && matches!(own.kind, Kind::Common));
    graded.grade == Grade::Ok
        || (graded.grade == Grade::Caution
            && common.all(|own| matches!(own.answer, Answer::Right | Answer::FellBack)))
}

pub fn checkup(sheet: &Sheet, dtypes: &[DType]) -> Checkup {
    let (mut checkup, scrubber) = (Checkup::new(sheet.backend), Scrubber::of_this_process());
    if let Some(device) = sheet.device.clone() {
        (checkup.device, checkup.driver, checkup.packages) =
            (Some(device.name), device.driver, device.packages);
        (checkup.software, checkup.capacity_bytes) = (device.software, device.capacity_bytes);
    }
    let took = sheet.started.map(|started| sheet.ended.unwrap_or_else(Instant::now) - started);
    checkup.seconds = (took.unwrap_or_default().as_secs_f64() * 10.0).round() / 10.0;
    checkup.dtypes = dtypes.iter().map(|&dtype| (dtype, graded(sheet, dtype))).collect();
    (checkup.figures, checkup.memory) = (sheet.figures.clone(), sheet.memory.clone());
    checkup.messages.extend(sheet.missing.clone());
    let mut heard = Vec::new();
    for Check { name, dtype, answer, .. } in &sheet.checks {
        if let Answer::Crashed(words) | Answer::Failed(words) | Answer::Unjudged(words) = answer
            && !heard.contains(&words)
        {
            heard.push(words);
            let words = on_one_line(&scrubber.clean(words));
            checkup.messages.push(format!("{name} in {dtype}: {words:.LONGEST_MESSAGE$}"));
        }
    }
    checkup
}

#[cfg(test)]
mod tests {
    use faultline_record::{Backend, Device};

    use super::*;

    /// The f16 grade of a device on which all is right but these.
    fn grade(changes: &[(&str, DType, Answer)]) -> Graded {
        let (mut sheet, mut device) =
            (Sheet::new(Backend::TorchMps), Device::new(Backend::TorchMps, "M".into()));
        device.dtypes = vec![DType::F32, DType::F16];
        sheet.checks =
            device.dtypes.iter().flat_map(|&dtype| crate::model_ops::checks(dtype, true)).collect();
        for check in &mut sheet.checks {
            let change =
                changes.iter().find(|own| [&*check.name, "all"].contains(&own.0) && own.1 == check.dtype);
            check.answer = change.map_or(Answer::Right, |own| own.2.clone());
        }
        sheet.device = Some(device);
        assert_eq!(graded(&sheet, DType::Bf16).grade, Grade::NotChecked);
        graded(&sheet, DType::F16)
    }

    #[test]
    fn only_what_ran_and_was_right_is_ok() {
        use {Answer::*, DType::*};
        let (wrong, lacking) = (|| Wrong("is wrong".into()), || Lacking(String::new()));
        for (changes, expected, words) in [
            (vec![], Grade::Ok, "all 27 checks"),
            (vec![("matmul", F32, wrong())], Grade::Ok, "all 27 checks"),
            (vec![("matmul", F16, wrong())], Grade::Broken, "matmul is wrong"),
            (
                vec![("silu", F16, Crashed(String::new())), ("all", F16, NoTime)],
                Grade::Broken,
                "silu crashes",
            ),
            (vec![("rms_norm", F16, wrong())], Grade::Caution, "rms_norm is wrong"),
            (vec![("matmul", F16, Inexact("is off".into()))], Grade::Caution, "matmul is off"),
            (
                vec![("conv2d", F16, FellBack)],
                Grade::Caution,
                "the CPU, and not this device, computes conv2d",
            ),
            (vec![("conv2d", F16, lacking())], Grade::Caution, "if it needs conv2d"),
            (vec![("rms_norm", F16, lacking())], Grade::Ok, "all 26 checks"),
            (vec![("conv2d", F16, NoMemory)], Grade::NotChecked, "too little free memory for conv2d"),
            (vec![("rms_norm", F16, NoTime)], Grade::NotChecked, "no time for rms_norm"),
            (vec![("gelu", F16, Silent(10.0))], Grade::NotChecked, "no answer in 10 s from gelu"),
            (vec![("gelu", F16, Unjudged(String::new()))], Grade::NotChecked, "gelu"),
            (vec![("all", F16, FellBack)], Grade::NotChecked, "matmul, attention, conv2d and 24 more"),
            (vec![("all", F16, lacking()), ("all", F32, lacking())], Grade::NotChecked, "a model stops"),
        ] {
            let graded = grade(&changes);
            assert!(graded.grade == expected && graded.reasons[0].contains(words), "{changes:?}: {graded:?}");
        }
    }
}
