//! What else changed between two runs.

use std::collections::{BTreeMap, BTreeSet};

use faultline_record::Packages;

use crate::history::{Place, Recorded};

const VERSION: &str = "faultline";
const JUDGE: &str = "the judge's revision";

/// Whether a difference is in faultline itself.
pub fn is_our_own(difference: &str) -> bool {
    [VERSION, JUDGE]
        .iter()
        .any(|name| difference.strip_prefix(name).is_some_and(|rest| rest.starts_with(' ')))
}

/// All that is known to bear on a result, besides its program.
pub fn facts(run: &Recorded, place: &Place, packages: Option<&Packages>) -> BTreeMap<String, String> {
    let print = &run.fingerprint;
    let mut own = print.devices.iter().filter(|device| device.backend == place.backend);
    let device =
        own.clone().find(|device| Some(&device.name) == place.device.as_ref()).or_else(|| own.next());
    let mut facts: BTreeMap<String, String> = print.env.clone();
    facts.extend(packages.cloned().unwrap_or_default());
    facts.extend(
        device
            .iter()
            .flat_map(|device| device.packages.clone())
            .filter(|(package, _)| packages.is_none_or(|own| !own.contains_key(package))),
    );
    let named = [
        (VERSION, Some(run.version.clone())),
        (JUDGE, Some(run.judge.to_string())),
        (
            "the project",
            run.revision
                .as_ref()
                .map(|(commit, dirty)| format!("{commit:.10}{}", if *dirty { " with changes" } else { "" })),
        ),
        ("the count of cores", print.cores.map(|cores| cores.to_string())),
        ("the OS", Some(print.os.clone())),
        ("the CPU", Some(print.cpu.clone())),
        ("the memory", print.memory_bytes.map(|bytes| bytes.to_string())),
        ("the device", device.map(|device| device.name.clone()).filter(|name| *name != print.cpu)),
        ("the driver", device.and_then(|device| device.driver.clone())),
        ("the thread count", device.and_then(|device| device.threads).map(|threads| threads.to_string())),
    ];
    facts.extend(
        named
            .into_iter()
            .filter_map(|(name, value)| Some((name.into(), value.filter(|value| !value.is_empty())?))),
    );
    facts
}

/// Each side is a run, with the packages of the case that is followed.
pub fn differences(
    place: &Place,
    before: (&Recorded, Option<&Packages>),
    after: (&Recorded, Option<&Packages>),
) -> Vec<String> {
    let [old, new] =
        [before.0, after.0].map(|run| run.sources.as_ref().map(|_| run.helpers(&place.scenario)));
    let edited =
        old.zip(new).filter(|(old, new)| old != new).map(|_| "a module beside the script was changed".into());
    let (before, after) = (facts(before.0, place, before.1), facts(after.0, place, after.1));
    let describe = |name: &String| match (before.get(name), after.get(name)) {
        (Some(old), Some(new)) => (old != new).then(|| format!("{name} went from {old} to {new}")),
        (None, new) => new.map(|new| format!("{name} became {new}")),
        (Some(old), None) => Some(format!("{name} {old} was gone")),
    };
    before
        .keys()
        .chain(after.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter_map(describe)
        .chain(edited)
        .collect()
}
