//! From a wrong call to a small case that fails in a new process, its cure, and the files to send upstream.

use std::path::Path;
use std::time::{Duration, Instant};

use faultline_record::{Case, Fault, Outcome};
use faultline_runner::{Request, RunError, Runner, Selection, Target};
use faultline_scenario::Scenario;
use serde_json::json;

use crate::call::{Call, short_name};
use crate::cures::{self, Cure};
use crate::shrinking::{self, Shrinking};
use crate::{known, trial};

const SHRINKING: Duration = Duration::from_secs(25);

pub struct Confirming<'a> {
    pub runner: &'a mut Runner,
    pub target: &'a Target,
    pub cpu: &'a Target,
    /// Where the user will find the files.
    pub out: &'a Path,
    pub known: &'a [Scenario],
    /// Each with its name.
    pub files: &'a mut Vec<(String, Vec<u8>)>,
}

fn median_time(case: &Case) -> Option<f64> {
    let samples = Some(&case.timings.first()?.wall_ns).filter(|samples| samples.len() >= 3)?;
    faultline_judge::median(samples.iter().map(|&own| own as f64))
}

impl Confirming<'_> {
    fn passes(&mut self, cure: &Cure, is_timed: bool) -> Result<Option<Case>, RunError> {
        let ran =
            trial::run(self.runner, if cure.on_cpu { self.cpu } else { self.target }, &cure.call, is_timed)?;
        Ok(ran.ok().filter(|case| case.outcome == Outcome::Pass && case.fallback.is_none()))
    }

    fn cures(&self, call: &Call) -> Vec<Cure> {
        cures::all(call, self.target.device.backend == self.cpu.device.backend)
    }

    /// At the program's own sizes, and on its own values.
    fn cure(&mut self, call: &Call, failed: &Case, fault: &mut Fault) -> Result<(), RunError> {
        let mut working = Vec::new();
        for cure in self.cures(call) {
            working.extend(self.passes(&cure, true)?.map(|case| (median_time(&case), cure)));
        }
        let time = |(time, _): &(Option<f64>, Cure)| time.unwrap_or(f64::MAX);
        let Some((time, cure)) = working.into_iter().min_by(|one, other| time(one).total_cmp(&time(other)))
        else {
            fault.notes.push("None of the usual workarounds made it right.".into());
            return Ok(());
        };
        let copies = if cure.on_cpu { ", without the copies" } else { "" };
        let cost = time.zip(median_time(failed)).map(|(cured, wrong)| {
            format!(
                ". The call then takes {} times as long ({:.3} ms against {:.3}){copies}",
                faultline_record::rate(cured / wrong),
                cured / 1e6,
                wrong / 1e6
            )
        });
        (fault.workaround, fault.workaround_code) =
            (Some(format!("{}{}", cure.words, cost.unwrap_or_default())), Some(cure.code()));
        Ok(())
    }

    /// The nearest work that is right on the same device.
    fn control(&mut self, call: &Call) -> Result<Option<Cure>, RunError> {
        let is_seeded = call.inputs.iter().all(|input| !input.is_the_programs());
        let smaller = shrinking::sizes(call).first().filter(|_| is_seeded).map(|&size| Cure {
            name: "smaller",
            words: String::new(),
            call: shrinking::resized(call, size, size / 2),
            on_cpu: false,
        });
        for cure in self.cures(call).into_iter().filter(|cure| !cure.on_cpu).chain(smaller) {
            if self.passes(&cure, false)?.is_some() {
                return Ok(Some(cure));
            }
        }
        Ok(None)
    }

    pub fn confirm(&mut self, call: Call, fault: &mut Fault) -> Result<(), RunError> {
        let first = trial::run(self.runner, self.target, &call, true)?;
        let Some((failed, failure)) =
            first.as_ref().ok().and_then(|case| Some((case, trial::failure(case)?)))
        else {
            fault.notes.push(match first {
                Ok(case) if case.outcome == Outcome::Pass => {
                    "Alone in a new process the same call is right, so no case was saved. \
                    It may be a race, or depend on the program's settings, its extensions or what ran before."
                        .into()
                }
                Ok(case) => format!("It could not be tried alone, so no case was saved: {}", case.detail),
                Err(why) => format!("It could not be written as a case: {why}"),
            });
            return Ok(());
        };
        fault.verdict = faultline_record::Blame::BackendFault;
        self.cure(&call, failed, fault)?;
        let deadline = Instant::now() + SHRINKING;
        let tried = vec![(call.clone(), Some(failure))];
        let mut problem = Shrinking { runner: self.runner, target: self.target, deadline, tried };
        let small = faultline_shrink::shrink(&mut problem, call, failure, deadline)?.case;
        self.save(&small, failure, fault)
    }

    fn save(&mut self, call: &Call, failure: Outcome, fault: &mut Fault) -> Result<(), RunError> {
        let (control, folder, backend) =
            (self.control(call)?, self.runner.folder()?, self.target.device.backend);
        let ops = Vec::from_iter(call.steps.iter().map(|step| short_name(step.name())));
        let what = format!(
            "{}{}",
            if call.compiler.is_some() { "compiled " } else { "" },
            ops[ops.len().saturating_sub(3)..].join(" ")
        );
        let stem = what.replace([' ', '_'], "-");
        let is_free = |name: &String| self.files.iter().all(|(own, _)| *own != format!("{name}.toml"));
        let name = [stem.clone()]
            .into_iter()
            .chain((2..).map(|count| format!("{stem}-{count}")))
            .find(is_free)
            .unwrap_or(stem);
        let (ending, symptom) = if failure == Outcome::Crash {
            ("crashes", "\"crash\"")
        } else {
            ("is wrong", "\"wrong\", \"nonfinite\"")
        };
        let summary = json!(format!("{what} {ending} in {} on {backend}", call.dtype()));
        let head = format!(
            "summary = {summary}\noriginal = {{ backend = \"{backend}\" }}\nbackends = [\"torch\", \"{backend}\"]\nsymptom = [{symptom}]\n"
        );
        let cases = Vec::from_iter(
            [("", call)].into_iter().chain(control.iter().map(|cure| (cure.name, &cure.call))),
        );
        let written =
            trial::write(folder.path(), &name, &head, &cases, false).map_err(self.runner.scratch_error())?;
        let scenario =
            faultline_casefile::load(&written[0]).map_err(|why| RunError::Usage(why.to_string()))?;
        let mut request = Request::new(vec![Selection::from(scenario)], folder.path().join("results"));
        request.backends = vec![backend];
        let export = faultline_export::export(self.runner, &request, &format!("{name}.toml"))?;
        if export.cell.verdict != faultline_record::Verdict::Reproduced {
            fault.notes.push(format!(
                "Its small case failed once and not again, so none was saved: {}",
                export.cell.reason
            ));
            return Ok(());
        }
        for path in &written {
            let bytes = std::fs::read(path).map_err(self.runner.scratch_error())?;
            self.files.push((path.file_name().unwrap_or_default().to_string_lossy().into(), bytes));
        }
        fault.file = Some(self.out.join(format!("{name}.toml")).display().to_string());
        let needs_its_layout = control.is_some_and(|cure| cure.name == "contiguous");
        fault.notes.extend(known::like(call, backend, needs_its_layout, self.known));
        let names = Vec::from_iter(export.files.iter().map(|(name, _)| &**name));
        fault.notes.push(format!("To send upstream, from the same folder: {}", names.join(", ")));
        fault.notes.extend(export.doubt.into_iter().chain(export.no_standalone));
        if call.inputs.iter().any(|input| input.is_the_programs()) {
            fault.notes.push("These files hold values from your program, which may be weights or prompts. No seeded ones were found that show the fault.".into());
        }
        self.files.extend(export.files);
        Ok(())
    }
}
