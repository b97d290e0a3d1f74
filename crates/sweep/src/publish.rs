//! From a confirmed fault to its case file and its findings.

use std::path::{Path, PathBuf};
use std::{fs, io};

use faultline_program::{DType, Program};
use faultline_record::{Case, Damage, Device, Finding, Line, Profile, WriteError};
use faultline_runner::{Progress, RunError};
use faultline_scenario::{Setting, Work};

use crate::fault::{Story, steps};
use crate::{Plan, traits};

pub(crate) type Record<'a> = dyn FnMut(Line) -> Result<(), RunError> + 'a;

/// For one target.
pub(crate) struct Publisher<'a, 'b> {
    pub device: &'a Device,
    pub plan: &'a Plan,
    pub seed: u64,
    pub progress: &'a dyn Progress,
    pub record: &'a mut Record<'b>,
    /// Each with the file of the first fault that has its cause.
    pub told: Vec<(Story, String)>,
}

fn example(damage: &Damage) -> Option<String> {
    let own = damage.example.as_ref()?;
    let index = if own.index.is_empty() { String::new() } else { format!("{:?}", own.index) };
    Some(format!("{}{index} is {}, and should be {}", damage.tensor, own.got, own.wanted))
}

impl Publisher<'_, '_> {
    /// Saves a fault's file, and records a finding for each of its dtypes, which `cases` are of.
    pub fn publish(&mut self, story: Story, source: &str, cases: Vec<Case>) -> Result<(), RunError> {
        let (device, stem) = (self.device, story.stem(self.device.backend));
        let file = save(&self.plan.folder, &stem, source)?.to_string_lossy().into_owned();
        let errors = cases.iter().map(|case| case.damage.as_ref()?.worst_error);
        let error = errors.collect::<Option<Vec<f64>>>().and_then(|all| all.into_iter().reduce(f64::max));
        let cause =
            self.told.iter().find(|(known, _)| known.shares_a_cause(&story)).map(|(_, file)| file.clone());
        for (&dtype, case) in story.dtypes.iter().zip(cases) {
            let mut finding = Finding::new(&story.op, device.backend, dtype, story.outcome);
            (finding.name, finding.summary, finding.detail) =
                (story.name(device.backend), story.summary(), case.detail);
            (finding.device, finding.news) =
                (Some(device.name.clone()), !self.plan.known.has(&story, dtype, device));
            (finding.file, finding.source) = (file.clone(), source.into());
            (finding.phase, finding.common_op) = (story.phase, story.is_common);
            finding.severity = Some(traits::severity(story.outcome, &story.traits, error));
            finding.steps =
                trigger(source, dtype, device).map(|own| steps(&own, self.seed)).unwrap_or_default();
            (finding.example, finding.same_cause_as) =
                (case.damage.as_ref().and_then(example), cause.clone());
            (self.record)(Line::Finding(Box::new(finding)))?;
        }
        self.progress.note(&format!("found {stem}"));
        self.told.push((story, cause.unwrap_or(file)));
        Ok(())
    }
}

/// What the file means in this dtype.
fn trigger(source: &str, dtype: DType, device: &Device) -> Option<Program> {
    let scenario = faultline_casefile::parse("finding.toml", source).ok()?;
    let setting = Setting::new(Some(dtype), Profile::Quick, scenario.kinship(device));
    if let Work::Program(program) = scenario.claims(setting).pop()?.trigger.work {
        Some(program)
    } else {
        None
    }
}

/// Never replaces a file.
fn save(folder: &Path, stem: &str, source: &str) -> Result<PathBuf, WriteError> {
    let names = (1..).map(|copy| {
        folder.join(if copy == 1 { format!("{stem}.toml") } else { format!("{stem}-{copy}.toml") })
    });
    let path = names.into_iter().find(|path| !path.exists()).unwrap_or_default();
    let written = fs::create_dir_all(folder)
        .and_then(|()| io::Write::write_all(&mut fs::File::create_new(&path)?, source.as_bytes()));
    written.map(|()| path.clone()).map_err(|cause| WriteError { path, cause })
}
