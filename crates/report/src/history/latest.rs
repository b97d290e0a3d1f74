//! Reading some runs again, whole.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use faultline_record::{Line, Problem, Run, read_lines};
use jiff::Timestamp;

use super::{CellPoint, History, Place, Recorded};
use crate::{Matrix, Row};

/// The claims that were selected, if not all, and their newest run.
type Shown<'a> = (Option<Vec<&'a str>>, &'a Recorded);

impl History {
    /// The newest verdict of each machine's cells. Those from before `fresh_since` are stale.
    pub fn latest(&mut self, fresh_since: Timestamp) -> Matrix {
        // Without the device, so that a backend that has stopped starting replaces its old rows.
        // A run of some claims alone stands beside the last whole one, and does not hide it.
        // Nor does another file of the same name hide anything, or a run of another size hide news.
        let mut newest: HashMap<_, Vec<Shown<'_>>> = HashMap::new();
        for (run, cell) in self.runs.iter().flat_map(|run| run.cells.iter().map(move |cell| (run, cell))) {
            let selected = cell.partial.then(|| cell.claims.iter().map(|(claim, _)| &**claim).collect());
            let Place { scenario, backend, dtype, .. } = &*cell.place;
            let kept = newest.entry((&run.machine, scenario, *backend, *dtype)).or_default();
            let same_file = |earlier: &Recorded| earlier.origin(scenario) == run.origin(scenario);
            if cell.held_back
                && kept.iter().any(|(_, earlier)| {
                    same_file(earlier)
                        && earlier.cells.iter().any(|own| !own.held_back && own.place == cell.place)
                })
            {
                continue;
            }
            let is_news_here = |own: &CellPoint| {
                own.news
                    && (&own.place.scenario, own.place.backend, own.place.dtype)
                        == (scenario, *backend, *dtype)
            };
            kept.retain(|(claims, earlier)| {
                (selected.is_some() && *claims != selected)
                    || !same_file(earlier)
                    || (earlier.profile != run.profile && earlier.cells.iter().any(is_news_here))
            });
            kept.push((selected, run));
        }
        let (all, problems) = whole(newest.values().flatten().map(|(_, run)| *run));
        let shown = |mut row: Row| {
            let cell = &row.cell;
            let kept = newest.get(&(&row.run.machine, &cell.scenario, cell.backend, cell.dtype))?;
            let (_, run) = kept.iter().find(|(_, run)| run.id == row.run.id)?;
            let sizes_differ = kept.iter().any(|(_, other)| other.profile != run.profile);
            row.origin = run.origin(&cell.scenario).into();
            row.file_label = run.origin_label(&cell.scenario).map(String::from);
            row.size_label = sizes_differ.then_some(run.profile);
            // A pass that is dated in the future would stay fresh for ever.
            row.stale = if run.future { !row.cell.news } else { run.started < fresh_since };
            Some(row)
        };
        let matrix = Matrix::new(all.rows.into_iter().filter_map(shown).collect());
        for problem in problems {
            if !self.problems.iter().any(|known| {
                known.path == problem.path && known.line.is_none_or(|line| Some(line) == problem.line)
            }) {
                self.problems.push(problem);
            }
        }
        matrix
    }

    /// Every cell of these runs, with all their samples.
    pub(crate) fn whole<'a>(runs: impl IntoIterator<Item = &'a Recorded>) -> Matrix {
        whole(runs).0
    }
}

fn whole<'a>(runs: impl IntoIterator<Item = &'a Recorded>) -> (Matrix, Vec<Problem>) {
    let (lines, problems) = lines(runs);
    (Matrix::from_lines(lines), problems)
}

pub fn lines<'a>(runs: impl IntoIterator<Item = &'a Recorded>) -> (Vec<Line>, Vec<Problem>) {
    let mut by_file: BTreeMap<&Path, BTreeMap<usize, &Recorded>> = BTreeMap::new();
    for run in runs {
        by_file.entry(&run.file).or_default().insert(*run.lines.start(), run);
    }
    let (mut lines, mut problems) = (Vec::new(), Vec::new());
    for (file, runs) in by_file {
        let read = read_lines(file, |number, text| {
            let Some((&first, run)) =
                runs.range(..=number).next_back().filter(|(_, run)| run.lines.contains(&number))
            else {
                return;
            };
            if number == first {
                // Stands for the run's own line if that is lost.
                lines.push(Line::Run(Box::new(Run::new(run.id.clone(), run.started, run.machine.clone()))));
            }
            match Line::parse(text) {
                Ok(line) => lines.extend(line),
                Err(error) => problems.push(Problem::of_json(file, number, &error)),
            }
        });
        problems.extend(read.err().map(|cause| Problem::of_reading(file, &cause)));
    }
    (lines, problems)
}
