//! The file that someone sends to be published, and the rules that such a file is held to.

use std::io::Read;
use std::path::Path;

use faultline_program::DType;
use faultline_record::{Backend, Checkup, FORMAT, Fingerprint, Grade, Line, Run, SHARED, Scrubber};
use serde_json::Value;

const LARGEST_FILE: u64 = 64 << 10;
const MOST_CHECKUPS: usize = 8;
const LONGEST_TEXT: usize = 300;

/// The text of the file. It has no name of a user or a host, no path, no variable and no words of a framework's errors.
pub fn shareable(run: &Run, checkups: &[Checkup]) -> String {
    let mut own = Run::new(run.id.clone(), run.started, SHARED.into());
    let (all, mut kept) = (&run.fingerprint, Fingerprint::default());
    // The system's name without its kernel's, which may be that of whoever built it.
    kept.os = all.os.split(", ").next().unwrap_or_default().into();
    (kept.cpu, kept.cores, kept.memory_bytes) = (all.cpu.clone(), all.cores, all.memory_bytes);
    (own.seed, own.fingerprint) = (run.seed, kept);
    let shared = checkups.iter().filter(|own| own.device.is_some()).take(MOST_CHECKUPS).map(|checkup| {
        let mut own = checkup.clone();
        (own.run, own.self_reported, own.messages, own.advice) =
            (run.id.clone(), true, Vec::new(), Vec::new());
        // A driver, or a torch that someone built, may have anything in its name.
        let scrubber = Scrubber::of_this_process();
        own.packages.values_mut().for_each(keep_public_part);
        let names = own.device.iter_mut().chain(&mut own.driver).chain(own.packages.values_mut());
        for name in names.chain(&mut own.problems) {
            let clean = scrubber.clean(name);
            let words = clean.split_whitespace().filter(|word| flaw(word).is_none());
            *name = words.collect::<Vec<_>>().join(" ").chars().take(LONGEST_TEXT).collect();
        }
        Line::Checkup(Box::new(own))
    });
    [Line::Run(Box::new(own))].into_iter().chain(shared).map(|line| line.to_json() + "\n").collect()
}

/// What follows a version's `+` is its builder's choice. Only a toolkit or a commit is kept.
fn keep_public_part(version: &mut String) {
    let is_public = |local: &str| {
        let rest = ["cpu", "cu", "rocm", "xpu", "git"].iter().find_map(|start| local.strip_prefix(start));
        rest.is_some_and(|rest| rest.chars().all(|c| c.is_ascii_hexdigit() || c == '.'))
    };
    if let Some((public, _)) = version.split_once('+').filter(|(_, local)| !is_public(local)) {
        *version = format!("{public}+local");
    }
}

fn flaw(text: &str) -> Option<&'static str> {
    let is_path = |word: &str| {
        word.contains('\\')
            || (word.contains('@') && word.len() > 1)
            || word.trim_start_matches(['(', '"', '\'', '~', '.']).starts_with('/') && word.len() > 1
    };
    match () {
        () if text.chars().count() > LONGEST_TEXT => Some("is too long"),
        () if text
            .chars()
            .any(|c| c.is_control() || "<>".contains(c) || ('\u{200b}'..='\u{206f}').contains(&c)) =>
        {
            Some("has markup or a control character")
        }
        () if ["://", "www."].iter().any(|own| text.to_lowercase().contains(own))
            || text.split(' ').any(is_path) =>
        {
            Some("has a path or a link")
        }
        () => None,
    }
}

/// Holds `given` to have nothing that `known` lacks, and only plain text.
fn check_fields(given: &Value, known: &Value, field: &str) -> Result<(), String> {
    match given {
        Value::String(text) => flaw(text).map_or(Ok(()), |flaw| Err(format!("`{field}` {flaw}"))),
        Value::Number(number)
            if number.as_f64().is_none_or(|number| number != 0.0 && !(1e-6..1e14).contains(&number)) =>
        {
            Err(format!("`{field}` is no number that a checkup gives"))
        }
        Value::Array(items) => {
            items.iter().enumerate().try_for_each(|(at, own)| check_fields(own, &known[at], field))
        }
        Value::Object(fields) => fields.iter().try_for_each(|(name, own)| match known.get(name) {
            Some(known) if flaw(name).is_none() => check_fields(own, known, name),
            _ => Err(format!("`{name:.40}` is no field of a shared checkup")),
        }),
        _ => Ok(()),
    }
}

fn check_checkup(checkup: &Checkup, run: &Run) -> Result<(), String> {
    let rules = [
        (checkup.self_reported, "`self_reported` has to be true"),
        (checkup.run == run.id, "`run` has to be the `id` of the first line"),
        (checkup.device.as_ref().is_some_and(|name| !name.trim().is_empty()), "it names no device"),
        (
            checkup.messages.is_empty() && checkup.advice.is_empty(),
            "`messages` and `advice` have to be empty",
        ),
        (
            !checkup.dtypes.is_empty() && checkup.dtypes.keys().all(|dtype| DType::FLOATS.contains(dtype)),
            "`dtypes` has to have some of f32, f16 and bf16",
        ),
        (
            checkup.dtypes.values().all(|own| own.grade != Grade::Ok || (own.right > 0 && own.wrong == 0)),
            "a dtype is `ok` with a wrong check, or with no right one",
        ),
        (
            checkup.figures.iter().all(|own| own.missing.is_none() || own.its_per_sec.is_none()),
            "a figure has a rate, though it is `missing`",
        ),
    ];
    rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(rule.into()))
}

fn check_line(text: &str, run: &mut Option<Run>, backends: &mut Vec<Backend>) -> Result<(), String> {
    let given: Value = serde_json::from_str(text).map_err(|cause| format!("it is not JSON ({cause})"))?;
    let line: Line =
        serde_json::from_str(text).map_err(|cause| format!("it does not fit the schema ({cause:.200})"))?;
    check_fields(&given, &serde_json::json!(line), "")?;
    match (line, &run) {
        (Line::Run(first), None) => {
            if first.format != FORMAT || first.machine != SHARED || !first.fingerprint.env.is_empty() {
                return Err(format!("it needs format {FORMAT}, the machine `{SHARED}`, and no variables"));
            }
            if first.started.as_second()
                > std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64
            {
                return Err("it is dated in the future; set the machine's clock".into());
            }
            *run = Some(*first);
            Ok(())
        }
        (Line::Checkup(checkup), _) if backends.contains(&checkup.backend) => {
            Err(format!("{} is there twice", checkup.backend))
        }
        (Line::Checkup(checkup), Some(run)) => {
            backends.push(checkup.backend);
            check_checkup(&checkup, run)
        }
        _ => Err("a shared file has one line of the kind `run`, and then only the kind `checkup`".into()),
    }
}

/// Why a file that a stranger has sent may not join the results. It follows no link, and reads little.
pub fn validate(path: &Path) -> Result<(), String> {
    let unread = |cause| format!("it cannot be read: {cause}");
    let name = Path::new(path.file_name().unwrap_or_default());
    let file = faultline_record::plain_file(path.parent().unwrap_or(path), name).map_err(unread)?;
    let facts = file.metadata().map_err(unread)?;
    if facts.len() > LARGEST_FILE {
        return Err(format!("it is past the limit of {} KiB", LARGEST_FILE >> 10));
    }
    let (bytes, mut text) = (std::fs::File::open(file).map_err(unread)?.take(LARGEST_FILE), String::new());
    faultline_record::decoded(std::io::BufReader::new(bytes))
        .and_then(|mut own| own.read_to_string(&mut text))
        .map_err(unread)?;
    let lines = Vec::from_iter(text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()));
    let (mut run, mut backends) = (None, Vec::new());
    for (at, line) in &lines {
        check_line(line, &mut run, &mut backends).map_err(|why| format!("line {}: {why}", at + 1))?;
    }
    if !(2..=1 + MOST_CHECKUPS).contains(&lines.len()) {
        return Err(format!("it has to have from 1 to {MOST_CHECKUPS} checkups"));
    }
    Ok(())
}
