use std::collections::HashMap;

use faultline_record::Role;

use super::step::{self, Step};
use super::{Change, Kind, Metric, cause, series_id};
use crate::history::{CasePoint, History, Recorded};

/// One figure of one program, on one backend, device, dtype and machine. It is never empty.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Series<'a> {
    pub metric: Metric,
    pub points: Vec<(&'a Recorded, &'a CasePoint)>,
}

impl<'a> Series<'a> {
    pub fn all(history: &'a History) -> Vec<Self> {
        let (mut all, mut index) = (Vec::<Self>::new(), HashMap::new());
        for run in &history.runs {
            for (case, metric) in run
                .cases
                .iter()
                .flat_map(|case| [(case, Metric::Rate), (case, Metric::Peak)])
                .filter(|(case, metric)| metric.of(case).is_some())
            {
                let (work, place) = (&case.work, &case.work.place);
                let names =
                    work.program_hash.is_empty().then_some((&place.scenario, &work.claim, &work.case));
                let at = *index
                    .entry((
                        &run.machine,
                        &work.program_hash,
                        names,
                        run.origin(&place.scenario),
                        place.backend,
                        &place.device,
                        place.dtype,
                        metric,
                    ))
                    .or_insert(all.len());
                if at == all.len() {
                    all.push(Self { metric, points: Vec::new() });
                }
                // Claims that share a program share its one measurement, which a trigger names best.
                match all[at].points.last_mut().filter(|(last, _)| std::ptr::eq(*last, run)) {
                    Some(point) if work.role == Role::Trigger => point.1 = case,
                    Some(_) => {}
                    None => all[at].points.push((run, case)),
                }
            }
        }
        all
    }

    pub fn values(&self) -> Vec<f64> {
        self.points.iter().filter_map(|(_, case)| self.metric.of(case)).collect()
    }

    /// The machine's load at each point.
    pub fn loads(&self) -> Vec<Option<f64>> {
        self.points.iter().map(|(_, case)| case.load.map(f64::from)).collect()
    }

    pub fn steps(&self) -> Vec<Step> {
        step::find(&self.values(), self.metric)
    }

    pub(super) fn changes(&self) -> Vec<Change> {
        let change = |step: Step| {
            let ((earlier, old), (run, case)) = (self.points[step.at - 1], self.points[step.at]);
            let (work, place) = (&case.work, &case.work.place);
            let kind = match (self.metric, step.after > step.before) {
                (Metric::Rate, true) => Kind::Faster,
                (Metric::Rate, false) => Kind::Slower,
                (Metric::Peak, true) => Kind::Larger,
                (Metric::Peak, false) => Kind::Smaller,
            };
            let device = place.device.as_deref().unwrap_or("");
            let [id, former] = [run.origin(&place.scenario), ""].map(|origin| {
                series_id(
                    &[&run.machine, &work.program_hash, &place.backend, &device, &place.dtype, &self.metric],
                    origin,
                )
            });
            let mut change = Change::new(id, kind, run, place, &work.claim, self.metric.level(step.after));
            (change.case, change.before, change.ratio) = (
                Some(work.case.clone()),
                Some(self.metric.level(step.before)),
                Some(step.after / step.before),
            );
            change.differences =
                cause::differences(place, (earlier, Some(&old.packages)), (run, Some(&case.packages)));
            let rose = run
                .fingerprint
                .cores
                .filter(|_| self.metric == Metric::Rate)
                .and_then(|cores| step::load_rose(&self.loads(), step, cores));
            change.former_ids.push(former);
            change.busy = rose.is_some();
            change.differences.extend(rose.map(|(old, new)| {
                format!("the machine's load went from {old:.1} to {new:.1}, so this does not alert")
            }));
            change
        };
        self.steps().into_iter().map(change).collect()
    }
}
