//! The table behind every format: a verdict for each cell, with its cases.

use std::sync::Arc;

use faultline_record::{Case, Cell, Coverage, Device, Line, Outcome, Profile, Role, Run, Verdict};

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Row {
    pub run: Arc<Run>,
    pub cell: Cell,
    pub cases: Vec<Case>,
    /// Its run is too old to speak for today.
    pub stale: bool,
    /// What keeps its history from those of other files of its name.
    pub(crate) origin: String,
    /// Each is there only where it takes that to tell the row from another.
    pub(crate) file_label: Option<String>,
    pub(crate) size_label: Option<Profile>,
}

pub(crate) fn was_busy(case: &Case, machine: &faultline_record::Fingerprint) -> bool {
    machine.cores.is_some_and(|cores| case.was_busy(cores))
}

impl Row {
    pub fn trigger(&self, claim: &str) -> Option<&Case> {
        self.cases.iter().find(|case| case.claim == claim && case.role == Role::Trigger)
    }

    /// The trigger that the row's figures are of.
    pub fn lead(&self) -> Option<&Case> {
        self.trigger(self.cell.lead_claim.as_ref()?)
    }

    pub fn device(&self) -> Option<&Device> {
        self.run.fingerprint.devices.iter().find(|device| {
            device.backend == self.cell.backend && Some(&device.name) == self.cell.device.as_ref()
        })
    }

    /// Whether its device is a GPU in name only.
    pub fn is_software(&self) -> bool {
        self.device().is_some_and(|device| device.software)
    }

    /// Whether the machine had more to do than it has cores while this case was timed.
    pub fn was_busy(&self, case: &Case) -> bool {
        was_busy(case, &self.run.fingerprint)
    }

    /// Whether it is a project's own check, which passes or fails, and no reported bug.
    pub(crate) fn is_a_check(&self) -> bool {
        self.run.project.is_some()
            && self.run.sources.as_ref().is_some_and(|all| all.contains_key(&self.cell.scenario))
    }

    /// Whether all that keeps it from a verdict is claims that ran and could not be judged.
    pub(crate) fn is_not_checked(&self) -> bool {
        let open = || self.cell.claims.iter().filter(|claim| claim.verdict == Verdict::Inconclusive);
        self.cell.verdict == Verdict::Inconclusive
            && open().next().is_some()
            && open().all(|claim| claim.not_checked)
    }

    /// Whether its verdict rests on a result near the limit.
    pub(crate) fn is_marginal(&self) -> bool {
        let mut deciding = self.cell.claims.iter().filter(|claim| claim.verdict == self.cell.verdict);
        match self.cell.verdict {
            Verdict::NotReproduced => deciding.any(|claim| claim.marginal),
            _ => deciding.clone().next().is_some() && deciding.all(|claim| claim.marginal),
        }
    }

    /// What its triggers that passed have covered, if they gave the judge any values.
    pub(crate) fn coverage(&self) -> Option<Coverage> {
        let passed =
            self.cases.iter().filter(|case| case.role == Role::Trigger && case.outcome == Outcome::Pass);
        passed.filter_map(|case| case.coverage.clone()).reduce(|mut all, more| {
            all.add(&more);
            all
        })
    }

    pub(crate) fn order(&self) -> impl Ord + std::fmt::Debug {
        (
            &self.cell.scenario,
            &self.run.machine,
            &self.file_label,
            self.cell.backend,
            &self.cell.device,
            self.cell.dtype,
            self.cell.selected(),
            self.size_label.map(|profile| profile == Profile::Full),
        )
    }
}

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Matrix {
    /// By scenario, machine, backend, device and dtype.
    pub rows: Vec<Row>,
}

impl Matrix {
    pub fn new(mut rows: Vec<Row>) -> Self {
        rows.sort_by(|a, b| a.order().cmp(&b.order()));
        Self { rows }
    }

    /// From lines in the order in which a run writes them. Cases that no verdict follows are left out.
    pub fn from_lines(lines: impl IntoIterator<Item = Line>) -> Self {
        let (mut run, mut pending, mut rows) = (None, Vec::new(), Vec::new());
        for line in lines {
            match (line, &run) {
                (Line::Run(next), _) => (run, pending) = (Some(Arc::new(*next)), Vec::new()),
                (Line::Case(case), _) => pending.push(*case),
                (Line::Verdict(cell), Some(run)) => {
                    let own = |case: &mut Case| {
                        (&case.scenario, case.backend, case.dtype)
                            == (&cell.scenario, cell.backend, cell.dtype)
                            && (cell.device.is_none() || case.device == cell.device)
                    };
                    let cases = pending.extract_if(.., own).collect();
                    rows.push(Row {
                        run: run.clone(),
                        cell: *cell,
                        cases,
                        stale: false,
                        origin: String::new(),
                        file_label: None,
                        size_label: None,
                    });
                }
                _ => {}
            }
        }
        Self::new(rows)
    }

    pub fn has_several_machines(&self) -> bool {
        self.rows.iter().any(|row| row.run.machine != self.rows[0].run.machine)
    }

    /// The backend, and what else it takes to tell the row from the others of its scenario and dtype.
    pub fn place(&self, row: &Row) -> String {
        let is_twin = |other: &Row| {
            (&other.run.machine, other.cell.backend) == (&row.run.machine, row.cell.backend)
                && other.cell.device.is_some()
                && other.cell.device != row.cell.device
        };
        let device = row
            .cell
            .device
            .as_ref()
            .filter(|_| self.rows.iter().any(is_twin))
            .map(|device| format!(" {device}"));
        let machine = self.has_several_machines().then(|| format!("{} ", row.run.machine));
        let software = if row.is_software() { " (sw)" } else { "" };
        format!("{}{}{}{software}", machine.unwrap_or_default(), row.cell.backend, device.unwrap_or_default())
    }
}
