//! Runs a scenario, and chooses what to export of it.

use std::fs;
use std::path::Path;

use faultline_record::{Backend, Cell, Outcome, Role, Verdict};
use faultline_report::formats::markdown;
use faultline_report::{Matrix, Row, quoted};
use faultline_runner::{Missing, Request, RunError, Runner, Selection, candidates};
use faultline_scenario::{Claim, Scenario, Script, Setting, Work};

use crate::{Standalone, Subject, alone, report};

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Export {
    /// Each with its name.
    pub files: Vec<(String, Vec<u8>)>,
    pub cell: Cell,
    /// How a script, run alone, disagrees with the verdict.
    pub doubt: Option<String>,
    /// It failed, and no declared symptom says that this is the bug.
    pub unvouched: bool,
    /// Its set-up is broken, or it could not be checked.
    pub shows_nothing: bool,
    /// Why some claim has no program.
    pub no_standalone: Option<String>,
    pub missing: Vec<Missing>,
}

/// The report's own backend if the host has it, and else the first that it has.
pub fn usual_backend(scenario: &Scenario) -> Backend {
    let here = candidates();
    let mut all = scenario.original.backends().iter().chain(&here).copied();
    let usable = all.find(|&backend| here.contains(&backend) && scenario.runs_on.has_backend(backend));
    usable.or(scenario.runs_on.backends().first().copied()).unwrap_or(faultline_adapters::USUAL)
}

/// The claims of a cell that have its verdict, and are not `done`, in groups of which each makes one file.
fn subjects<'a>(runner: &Runner, selection: &'a Selection, row: &Row, done: &[String]) -> Vec<Subject<'a>> {
    let (cell, dtype) = (&row.cell, row.cell.dtype.dtype());
    let mut claims = selection.scenario.claims(Setting::new(dtype, runner.options.profile, cell.kinship));
    claims.retain(|claim| {
        selection.has(&claim.name)
            && !done.contains(&claim.name)
            && cell.claims.iter().any(|judged| judged.claim == claim.name && judged.verdict == cell.verdict)
    });
    let subject = |claims: Vec<Claim>| {
        let mut subject = Subject::new(&selection.scenario, claims, cell.backend, dtype, runner.options.seed);
        let triggers = row.cases.iter().filter(|case| case.role == Role::Trigger && case.outcome.ran());
        subject.triggers = triggers.map(|case| (case.claim.clone(), case.clone())).collect();
        let damage =
            subject.triggers.iter().filter_map(|(claim, case)| Some((claim.clone(), case.damage.clone()?)));
        subject.damage = damage.collect();
        subject.device = row.device().cloned();
        subject
    };
    // In Python, a claim that ends its process would keep the others from running.
    let goes_on = |claim: &Claim| {
        let ends = |own: &faultline_record::Case| {
            own.outcome.failed() && !matches!(own.outcome, Outcome::Wrong | Outcome::NonFinite)
        };
        subject(vec![claim.clone()]).is_rust() || !row.trigger(&claim.name).is_some_and(ends)
    };
    let (together, apart): (Vec<_>, Vec<_>) = claims.into_iter().partition(|claim| {
        crate::joins(claim)
            && crate::graphs_of(cell.backend).is_none()
            && goes_on(claim)
            && subject(vec![claim.clone()]).is_writable()
    });
    let groups = [together].into_iter().chain(apart.into_iter().map(|claim| vec![claim]));
    groups.filter(|claims| !claims.is_empty()).map(subject).collect()
}

/// Of the request's first selection. `named` is how the report's command is to name it.
pub fn export(runner: &mut Runner, request: &Request, named: &str) -> Result<Export, RunError> {
    let refuse = |why: &str| RunError::Usage(why.into());
    let selection = request.selections.first().ok_or(refuse("name a scenario"))?;
    let (scenario, summary) = (&selection.scenario, faultline_runner::run(runner, request)?);
    let matrix = Matrix::from_lines(summary.lines);
    let first = matrix.rows.iter().min_by_key(|row| row.cell.verdict).ok_or(refuse("no cell was run"))?;
    // Every claim that shows the bug, in the first cell where it does; or where none does, some that ran.
    let (mut all, mut done) = (Vec::new(), Vec::new());
    for row in matrix.rows.iter().filter(|row| row.cell.verdict == Verdict::Reproduced) {
        for subject in subjects(runner, selection, row, &done) {
            done.extend(subject.claims.iter().map(|claim| claim.name.clone()));
            all.push((subject, row));
        }
    }
    if all.is_empty() {
        all.extend(
            subjects(runner, selection, first, &[]).into_iter().take(1).map(|subject| (subject, first)),
        );
    }
    if all.is_empty() {
        return Err(refuse("that claim exists only in the full profile, or in another dtype"));
    }
    let (mut files, mut reports, mut doubts, mut lacking) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (subject, row) in &all {
        let (cell, standalone) = (&row.cell, subject.standalone());
        let which = if files.is_empty() { String::new() } else { format!("-{}", subject.claims[0].name) };
        let program = standalone
            .as_ref()
            .ok()
            .map(|file| (format!("{}{which}-repro.{}", scenario.name, file.extension), file));
        if let Some((name, file)) = &program {
            let own = program_files(subject, name, file);
            let judged = matches!(cell.verdict, Verdict::Reproduced | Verdict::NotReproduced);
            if judged && !subject.is_rust() {
                doubts.extend(alone::disagreement(runner, subject, &own)?);
            }
            files.extend(own);
        }
        lacking.extend(standalone.as_ref().err().filter(|why| !lacking.contains(*why)).cloned());
        let pins: String = runner.options.pins.iter().map(|pin| format!(" --with {pin}")).collect();
        let in_dtype = subject.dtype.map(|dtype| format!(" --dtype {dtype}")).unwrap_or_default();
        let command = format!(
            "faultline run {} --backend {}{in_dtype}{pins} --seed {}",
            quoted(named),
            cell.backend,
            subject.seed
        );
        reports.push(report(
            subject,
            &matrix,
            row,
            program.as_ref().map(|(name, file)| (&**name, *file)),
            &command,
        ));
    }
    let warnings =
        doubts.iter().map(|doubt| format!("> **Do not send this yet:** {}.\n", markdown::text(doubt)));
    files.push((
        format!("{}-report.md", scenario.name),
        warnings.chain(reports).collect::<Vec<_>>().join("\n").into(),
    ));
    let cell = &first.cell;
    let unvouched = cell.verdict == Verdict::Inconclusive
        || (cell.verdict == Verdict::Reproduced
            && all.iter().any(|(subject, _)| subject.claims[0].symptoms.is_empty()));
    let joined = |all: Vec<String>| (!all.is_empty()).then(|| all.join("; "));
    Ok(Export {
        files,
        cell: cell.clone(),
        doubt: joined(doubts),
        unvouched,
        shows_nothing: first.lead().is_some_and(|lead| lead.broken_setup || lead.not_checked),
        no_standalone: joined(lacking),
        missing: summary.missing,
    })
}

/// The program, and the tensors that a saved op keeps beside its script.
fn program_files(subject: &Subject<'_>, name: &str, file: &Standalone) -> Vec<(String, Vec<u8>)> {
    let beside = match &subject.claims[0].trigger.work {
        Work::Script(Script { path: Some(path), .. }) => fs::read(path.with_extension("pt")).ok(),
        _ => None,
    };
    let tensors = beside.map(|bytes| (Path::new(name).with_extension("pt").to_string_lossy().into(), bytes));
    [(name.into(), file.source.clone().into())].into_iter().chain(tensors).collect()
}
