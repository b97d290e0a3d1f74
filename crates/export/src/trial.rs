//! Runs a scenario, chooses what to export of it, and tries the exported script alone.

use std::fs;
use std::path::Path;

use faultline_program::DType;
use faultline_record::{Backend, Cell, Framework, Precision, Role, Verdict};
use faultline_report::{Matrix, Row};
use faultline_runner::{Lab, Missing, Request, RunError, candidates};
use faultline_scenario::{Case, Claim, Scenario, Script, Setting, Work};

use crate::{Standalone, Subject, report};

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Export {
    /// Each with its name.
    pub files: Vec<(String, Vec<u8>)>,
    pub cell: Cell,
    /// How the script, run alone, disagrees with the verdict.
    pub doubt: Option<String>,
    /// It failed, and no declared symptom says that this is the bug.
    pub unvouched: bool,
    /// Why there is only the report.
    pub no_standalone: Option<String>,
    pub missing: Vec<Missing>,
}

/// The report's own backend if the host has it, and else the first that it has.
pub fn usual_backend(scenario: &Scenario) -> Backend {
    let (here, mut all) = (candidates(), scenario.original.backends().iter().chain(Backend::ALL).copied());
    let usable = all.find(|&backend| here.contains(&backend) && scenario.runs_on.has_backend(backend));
    usable.or(scenario.runs_on.backends().first().copied()).unwrap_or(Backend::TorchCpu)
}

/// Of the request's first selection. `named` is how the report's command is to name it.
pub fn export(lab: &mut Lab, request: &Request, named: &str) -> Result<Export, RunError> {
    let refuse = |why: &str| RunError::Usage(why.into());
    let selection = request.selections.first().ok_or(refuse("name a scenario"))?;
    let (scenario, summary) = (&selection.scenario, faultline_runner::run(lab, request)?);
    let matrix = Matrix::from_lines(summary.lines);
    let row = matrix.rows.iter().min_by_key(|row| row.cell.verdict).ok_or(refuse("no cell was run"))?;
    let cell = &row.cell;
    let dtype = DType::FLOATS.into_iter().find(|&dtype| Precision::from(Some(dtype)) == cell.dtype);
    // Those that show the bug; or where none does, those that ran as the cell says.
    let mut claims = scenario.claims(Setting::new(dtype, lab.options.profile, cell.kinship));
    claims.retain(|claim| {
        selection.has(&claim.name)
            && cell.claims.iter().any(|judged| judged.claim == claim.name && judged.verdict == cell.verdict)
    });
    if claims.is_empty() {
        return Err(refuse("that claim exists only in the full profile, or in another dtype"));
    }
    let mut subject = Subject::new(scenario, claims, cell.backend, dtype, lab.options.seed);
    let triggers = row.cases.iter().filter(|case| case.role == Role::Trigger);
    subject.damage = triggers.filter_map(|case| Some((case.claim.clone(), case.damage.clone()?))).collect();
    let standalone = subject.standalone();
    let program =
        standalone.as_ref().ok().map(|file| (format!("{}-repro.{}", scenario.name, file.extension), file));
    let mut files =
        program.as_ref().map(|(name, file)| program_files(&subject, name, file)).unwrap_or_default();
    let judged = matches!(cell.verdict, Verdict::Reproduced | Verdict::NotReproduced);
    let doubt = match program.as_ref().filter(|_| judged && cell.backend.framework() == Framework::Torch) {
        Some((_, file)) => disagreement(lab, (scenario, cell), file, &files)?,
        None => None,
    };
    let pins: String = lab.options.pins.iter().map(|pin| format!(" --with {pin}")).collect();
    let in_dtype = dtype.map(|dtype| format!(" --dtype {dtype}")).unwrap_or_default();
    let command =
        format!("faultline run {named} --backend {}{in_dtype}{pins} --seed {}", cell.backend, subject.seed);
    let warning = doubt.iter().map(|doubt| {
        format!("> **Do not send this yet:** {}.\n\n", faultline_report::formats::markdown::text(doubt))
    });
    let body =
        report(&subject, &matrix, row, program.as_ref().map(|(name, file)| (&**name, *file)), &command);
    files.push((format!("{}-report.md", scenario.name), (warning.collect::<String>() + &body).into()));
    let unvouched = cell.verdict == Verdict::Inconclusive
        || (cell.verdict == Verdict::Reproduced && subject.claims[0].symptoms.is_empty());
    Ok(Export {
        files,
        cell: cell.clone(),
        doubt,
        unvouched,
        no_standalone: standalone.err(),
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

fn disagreement(
    lab: &mut Lab,
    (scenario, cell): (&Scenario, &Cell),
    file: &Standalone,
    files: &[(String, Vec<u8>)],
) -> Result<Option<String>, RunError> {
    let scratch = lab.folder()?;
    files
        .iter()
        .try_for_each(|(name, bytes)| fs::write(scratch.path().join(name), bytes))
        .map_err(lab.scratch_error())?;
    let mut script = Script::new(&file.source);
    script.path = Some(scratch.path().join(&files[0].0));
    let mut trial = scenario.clone().with_claims(vec![Claim::new("export", "", Case::new("script", script))]);
    trial.dtypes = Vec::new();
    let mut request = Request::new(vec![trial.into()], scratch.path().into());
    request.backends = vec![cell.backend];
    let alone = Matrix::from_lines(faultline_runner::run(lab, &request)?.lines);
    let how = |tried: &Row| {
        tried.cases.first().map(|case| format!("{} {}", case.outcome, case.detail)).unwrap_or_default()
    };
    let differs = alone.rows.iter().find(|tried| tried.cell.verdict != cell.verdict);
    Ok(differs.map(|tried| {
        format!("run alone, the script does not come to this verdict, but to: {}", how(tried).trim_end())
    }))
}
