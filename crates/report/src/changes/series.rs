use std::collections::HashMap;

use faultline_judge::median;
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
        let (values, steady) = (self.values(), self.steady());
        let first = values.len() - steady.len();
        if steady.is_empty() {
            return step::find(&values, self.metric);
        }
        // In it/s, at the speed that the machine usually had.
        let scale = median(values[first..].iter().zip(&steady).map(|(rate, own)| rate / own)).unwrap_or(1.0);
        let rates: Vec<f64> = steady.iter().map(|own| own * scale).collect();
        let later = step::find_in_steady(&rates).into_iter().map(|own| Step { at: own.at + first, ..own });
        let unseen = if first == 0 { 0 } else { first + step::FEWEST_BEFORE };
        let mut steps: Vec<Step> =
            step::find(&values, self.metric).into_iter().filter(|own| own.at < unseen).collect();
        steps.extend(later.filter(|own| own.at >= unseen));
        steps
    }

    /// Iterations for each yardstick, of the last runs that had the same yardstick. It is empty if they are too few.
    fn steady(&self) -> Vec<f64> {
        // The yardstick is as fast as the Python that runs it.
        let python = |case: &'a CasePoint| case.packages.get("python");
        let newest = python(self.points[self.points.len() - 1].1);
        let rate = |&(_, case): &(_, &'a CasePoint)| {
            case.yardsticks.filter(|_| python(case) == newest).map(|own| 1.0 / f64::from(own))
        };
        let mut rates: Vec<f64> = self.points.iter().rev().map_while(rate).collect();
        rates.reverse();
        if self.metric == Metric::Rate && rates.len() >= step::FEWEST_RUNS { rates } else { Vec::new() }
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
                // Threads that wait for each other slow down by more than any yardstick shows.
                .filter(|_| {
                    self.metric == Metric::Rate
                        && !(case.has_one_thread && self.points.len() - self.steady().len() < step.at)
                })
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
