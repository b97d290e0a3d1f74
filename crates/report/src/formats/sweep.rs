//! What a sweep found and covered, for a reader.

use std::collections::{BTreeMap, BTreeSet};

use faultline_program::DType;
use faultline_record::{Covered, Finding, Phase, Sweep};

use super::{markdown, table};

/// So many faults are told in full. The others get a line each.
const TOLD: usize = 10;

/// Up to so many ops that have one reason are named, and more are counted.
const NAMED: usize = 5;

/// One case file's findings: the gravest first, and among those, the ops that models use.
pub(crate) fn files(findings: &[Finding]) -> impl Iterator<Item = &[Finding]> {
    let mut all = Vec::from_iter(findings.chunk_by(|a, b| a.file == b.file));
    all.sort_by_key(|file| (file[0].severity, !file[0].common_op, !DType::FLOATS.contains(&file[0].dtype)));
    all.into_iter()
}

/// The files of one cause, the gravest first.
struct Fault<'a> {
    /// No other fault has it.
    title: String,
    file: &'a [Finding],
    others: Vec<&'a [Finding]>,
}

fn faults(findings: &[Finding]) -> Vec<Fault<'_>> {
    let cause = |file: &[Finding]| file[0].same_cause_as.as_ref().unwrap_or(&file[0].file).clone();
    let mut all: Vec<Fault<'_>> = Vec::new();
    for file in files(findings) {
        match all.iter_mut().find(|known| cause(known.file) == cause(file)) {
            Some(known) => known.others.push(file),
            None => all.push(Fault { title: file[0].summary.clone(), file, others: Vec::new() }),
        }
    }
    let marks: [fn(&[Finding]) -> String; 3] = [
        |file| format!("on {}", file[0].backend),
        |file| format!("in {}", dtypes(file.iter())),
        |file| format!("as in {}", file[0].file.rsplit(['/', '\\']).next().unwrap_or_default()),
    ];
    for mark in marks {
        let marked = Vec::from_iter(all.iter().map(|own| (own.title.clone(), mark(own.file))));
        for (own, (title, mark)) in all.iter_mut().zip(&marked) {
            if marked.iter().any(|other| other.0 == *title && other.1 != *mark) {
                own.title = format!("{title} {mark}");
            }
        }
    }
    all
}

impl Fault<'_> {
    fn is_news(&self) -> bool {
        self.others.iter().copied().chain([self.file]).flatten().any(|finding| finding.news)
    }

    fn heading(&self) -> String {
        format!("{} ({})", self.title, place(self.file))
    }

    /// What is wrong, and what else that may explain.
    fn details(&self) -> Vec<String> {
        let others = self.others.iter().map(|file| format!("{} ({})", file[0].summary, dtypes(file.iter())));
        let others = others.collect::<Vec<_>>().join("; ");
        let others = (!others.is_empty()).then(|| format!("probably the same cause: {others}"));
        [self.file[0].example.clone(), Some(self.file[0].detail.clone()), others]
            .into_iter()
            .flatten()
            .collect()
    }
}

fn dtypes<'a>(findings: impl Iterator<Item = &'a Finding>) -> String {
    findings.map(|finding| finding.dtype.to_string()).collect::<Vec<_>>().join(", ")
}

/// How many ops were checked, how many not and why, and the same by phase and dtype.
/// Nothing where all were checked, forward and in the usual floats.
fn breadth(sweep: &Sweep) -> Vec<String> {
    let ops = |test: &dyn Fn(&Covered) -> bool| {
        sweep.covered.chunk_by(|a, b| a.op == b.op).filter(|cells| cells.iter().any(test)).count()
    };
    let is_unjudged = |cells: &&[Covered]| {
        !cells.iter().any(Covered::is_checked) && cells.iter().any(|own| own.checked + own.not_checked > 0)
    };
    let unjudged = Vec::from_iter(
        sweep.covered.chunk_by(|a, b| a.op == b.op).filter(is_unjudged).map(|cells| &*cells[0].op),
    );
    if sweep.untried.is_empty()
        && unjudged.is_empty()
        && sweep
            .covered
            .iter()
            .all(|cell| cell.phase == Phase::Forward && DType::FLOATS.contains(&cell.dtype))
    {
        return Vec::new();
    }
    let (tried, checked, ran) =
        (ops(&|_| true), ops(&Covered::is_checked), ops(&|own| own.checked + own.not_checked > 0));
    let mut reasons = BTreeMap::from([("its results could not be judged", unjudged)]);
    sweep.untried.iter().for_each(|(op, why)| reasons.entry(why).or_default().push(op));
    let mut reasons = Vec::from_iter(reasons.into_iter().filter(|(_, ops)| !ops.is_empty()));
    reasons.sort_by_key(|(_, ops)| std::cmp::Reverse(ops.len()));
    let by = |name: &dyn Fn(&Covered) -> String| {
        let names = BTreeSet::from_iter(sweep.covered.iter().map(name));
        let mut counts = Vec::from_iter(
            names.iter().map(|own| (ops(&|cell| cell.is_checked() && name(cell) == *own), own)),
        );
        counts.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
        counts.iter().map(|(count, name)| format!("{name} {count}")).collect::<Vec<_>>().join(", ")
    };
    let drawn = sweep
        .drawn_on
        .as_ref()
        .map(|release| format!(", by the tests of torch {release}"))
        .unwrap_or_default();
    let mut lines = vec![format!(
        "Ops on {}{drawn}: {checked} checked, {} refused, {} not checked, of {}.",
        stack(sweep),
        tried - ran,
        ran - checked + sweep.untried.len(),
        tried + sweep.untried.len()
    )];
    if checked > 0 {
        lines.push(format!("Ops checked by phase: {}.", by(&|cell| cell.phase.to_string())));
        lines.push(format!("Ops checked by dtype: {}.", by(&|cell| cell.dtype.to_string())));
    }
    let told = |(why, ops): &(&str, Vec<&str>)| {
        format!("{} ({why})", if ops.len() > NAMED { format!("{} ops", ops.len()) } else { ops.join(", ") })
    };
    let reasons = reasons.iter().map(told).collect::<Vec<_>>().join("; ");
    lines.extend((!reasons.is_empty()).then(|| format!("Not checked: {reasons}.")));
    lines
}

/// The faults, and the new ones among them.
pub(crate) fn counts(findings: &[Finding]) -> (usize, usize) {
    let all = faults(findings);
    (all.len(), all.iter().filter(|fault| fault.is_news()).count())
}

fn headline(findings: &[Finding], sweeps: &[Sweep]) -> String {
    let (all, news) = counts(findings);
    match all {
        0 if !sweeps.iter().flat_map(|sweep| &sweep.covered).any(Covered::is_checked) => {
            "Nothing was checked.".into()
        }
        0 => "No fault was found.".into(),
        1 => format!("1 fault was found, which is {}.", if news == 1 { "news" } else { "known" }),
        all => format!("{all} faults were found: {news} new, {} known.", all - news),
    }
}

fn place(file: &[Finding]) -> String {
    let dtypes = |only_news: bool| dtypes(file.iter().filter(|finding| finding.news || !only_news));
    let news = match dtypes(true) {
        none if none.is_empty() => "known".into(),
        all if all == dtypes(false) => "NEW".into(),
        some => format!("NEW in {some}"),
    };
    let severity = file[0].severity.map(|severity| format!("{severity} severity; ")).unwrap_or_default();
    format!("{severity}{} {}; {news}", file[0].backend, dtypes(false))
}

/// The backend with the release of its framework.
pub(crate) fn stack(sweep: &Sweep) -> String {
    let release = sweep.packages.get(&sweep.backend.framework().to_string());
    release.map_or(sweep.backend.to_string(), |release| format!("{} {release}", sweep.backend))
}

fn next(findings: &[Finding], sweeps: &[Sweep]) -> String {
    let Some(first) = findings.first() else { return String::new() };
    let own =
        sweeps.iter().filter(|sweep| sweep.backend == first.backend).flat_map(|sweep| sweep.packages.keys());
    let framework = first.backend.framework().to_string();
    // A framework that is linked in has no releases to search.
    let package = own
        .clone()
        .find(|name| name.starts_with(&framework))
        .filter(|_| own.clone().any(|name| name == "python"));
    let bisect = package.map(|name| format!("`faultline bisect FILE --package {name}` finds its releases, "));
    let words = format!(
        "`faultline run FILE` shows a fault again, {}and `faultline export FILE` writes a script and a report to send upstream.",
        bisect.unwrap_or_default()
    );
    let is_exotic = |own: &Finding| own.severity == Some(faultline_record::Severity::Low);
    let caution = " One of low severity may be allowed: frameworks promise little for extreme values, or for an out= that is an input too.";
    table::paragraph(0, &(words + if findings.iter().any(is_exotic) { caution } else { "" }))
}

const COLUMNS: [&str; 10] = [
    "backend",
    "ops",
    "checked",
    "a second",
    "failed",
    "unconfirmed",
    "doubtful",
    "unchecked",
    "refused",
    "all pairs",
];
const LEGEND: &str = "The counts are of programs. Failed ones are part of a finding. Unconfirmed ones failed, and then passed alone, were only \
    slow, or were left when the time ran out. Doubtful ones are past the tolerance by no more than rounding may explain. Unchecked ones could not have \
    been found wrong. Refused ones the framework lacks or rejects. `all pairs` says whether each op was tried with every pair of settings before the time ran out.";

fn columns(sweep: &Sweep) -> [String; 10] {
    let ops =
        sweep.covered.chunk_by(|a, b| a.op == b.op).filter(|cells| cells.iter().any(Covered::is_checked));
    let checked = sweep.total(|cell| cell.checked);
    [
        stack(sweep),
        ops.count().to_string(),
        checked.to_string(),
        format!("{:.0}", checked as f64 / sweep.seconds.max(0.1)),
        sweep.total(|cell| cell.failed).to_string(),
        sweep.total(|cell| cell.unconfirmed).to_string(),
        sweep.total(|cell| cell.doubtful).to_string(),
        sweep.total(|cell| cell.not_checked).to_string(),
        sweep.total(|cell| cell.refused).to_string(),
        if sweep.pairs_covered { "yes" } else { "no" }.into(),
    ]
}

pub fn table(findings: &[Finding], sweeps: &[Sweep]) -> String {
    let told = |fault: &Fault<'_>| {
        let first = &fault.file[0];
        let steps = String::from_iter(first.steps.iter().map(|line| table::paragraph(8, line)));
        let details = String::from_iter(fault.details().iter().map(|line| table::paragraph(4, line)));
        format!(
            "{}{steps}{details}    {}\n",
            table::paragraph(0, &fault.heading()),
            crate::plain(&first.file)
        )
    };
    let all = faults(findings);
    let rest = String::from_iter(all.iter().skip(TOLD).map(|fault| table::paragraph(2, &fault.heading())));
    let parts = [
        headline(findings, sweeps) + "\n",
        all.iter().take(TOLD).map(told).collect::<Vec<_>>().join("\n"),
        if rest.is_empty() {
            rest
        } else {
            format!("The others, whose files are in the same folder:\n{rest}")
        },
        next(findings, sweeps),
        sweeps.iter().flat_map(breadth).map(|line| table::paragraph(0, &line)).collect(),
        table::grid(COLUMNS, sweeps.iter().map(columns), 1..),
        table::paragraph(0, LEGEND),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn markdown(findings: &[Finding], sweeps: &[Sweep]) -> String {
    let row = |fault: Fault<'_>| {
        let (first, detail) = (&fault.file[0], fault.details().join(". "));
        [fault.title, place(fault.file), first.steps.join("; "), detail, first.file.clone()]
    };
    let columns_of_a_fault = ["fault", "where", "call", "detail", "case file"];
    let found = markdown::grid(columns_of_a_fault, faults(findings).into_iter().map(row), 5);
    let found = if findings.is_empty() { String::new() } else { found + "\n" };
    let breadth =
        String::from_iter(sweeps.iter().flat_map(breadth).map(|line| markdown::text(&line) + "\n\n"));
    format!(
        "{}\n\n{found}{breadth}{}\n{LEGEND}\n",
        headline(findings, sweeps),
        markdown::grid(COLUMNS, sweeps.iter().map(columns), 1)
    )
}

#[cfg(test)]
mod tests {
    use faultline_record::{Backend, Outcome, Severity};

    use super::*;

    #[test]
    fn one_cause_is_one_fault_under_its_gravest_finding_and_no_title_repeats() {
        let finding = |op: &str, dtype, severity, cause: Option<&str>| {
            let mut own = Finding::new(op, Backend::TorchCpu, dtype, Outcome::Wrong);
            (own.summary, own.file) = (format!("{op} is wrong"), format!("{op}-{dtype}.toml"));
            (own.severity, own.same_cause_as) = (Some(severity), cause.map(Into::into));
            own
        };
        let findings = [
            finding("tril", DType::F32, Severity::Low, None),
            finding("sum", DType::F16, Severity::Medium, None),
            finding("triu", DType::F32, Severity::High, Some("tril-f32.toml")),
            finding("sum", DType::C64, Severity::Medium, None),
        ];
        let titles = Vec::from_iter(faults(&findings).into_iter().map(|fault| fault.title));
        assert_eq!(titles, ["triu is wrong", "sum is wrong in f16", "sum is wrong in c64"]);
        let text = table(&findings, &[]);
        assert!(text.starts_with("3 faults") && text.contains("same cause: tril is wrong (f32)"), "{text}");
    }
}
