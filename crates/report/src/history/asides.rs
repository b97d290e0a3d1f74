//! What the history holds besides cells: sweeps, and watched programs.

use std::collections::BTreeMap;

use faultline_record::{Finding, Line, Sweep, Watch};

use super::{History, Recorded, latest};

/// A machine's newest sweep of one backend, with the other shards of the same seed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Swept<'a> {
    pub run: &'a Recorded,
    /// Summed over the shards.
    pub sweep: Sweep,
    pub findings: Vec<Finding>,
}

impl Recorded {
    /// All its lines, read again.
    pub fn lines(&self) -> Vec<Line> {
        latest::lines([self]).0
    }
}

fn join(all: &mut Sweep, shard: Sweep) {
    (all.seconds, all.pairs_covered) =
        (all.seconds + shard.seconds, all.pairs_covered && shard.pairs_covered);
    all.add(shard.covered);
}

impl History {
    pub fn sweeps(&self) -> Vec<Swept<'_>> {
        let mut newest: BTreeMap<_, Vec<&Recorded>> = BTreeMap::new();
        for (run, backend) in
            self.runs.iter().flat_map(|run| run.swept.iter().map(move |&backend| (run, backend)))
        {
            let shards = newest.entry((&run.machine, backend)).or_default();
            shards.retain(|own| {
                own.seed == run.seed && own.shard.is_some() && run.shard.is_some() && own.shard != run.shard
            });
            shards.push(run);
        }
        let mut all: Vec<Swept<'_>> = Vec::new();
        for ((_, backend), shards) in newest {
            let (first, lines) = (all.len(), shards.iter().flat_map(|run| run.lines()).collect::<Vec<_>>());
            for line in lines.iter().cloned() {
                match line {
                    Line::Sweep(sweep) if sweep.backend == backend => {
                        match all[first..].iter_mut().find(|own| own.sweep.device == sweep.device) {
                            Some(own) => join(&mut own.sweep, *sweep),
                            None => all.push(Swept {
                                run: shards[shards.len() - 1],
                                sweep: *sweep,
                                findings: Vec::new(),
                            }),
                        }
                    }
                    _ => {}
                }
            }
            for finding in lines
                .into_iter()
                .filter_map(|line| if let Line::Finding(own) = line { Some(*own) } else { None })
            {
                let is_own = |own: &&mut Swept<'_>| {
                    (own.sweep.backend, &own.sweep.device) == (finding.backend, &finding.device)
                };
                // Several shards may have found it.
                let again = |other: &Finding| {
                    (&other.name, other.dtype) == (&finding.name, finding.dtype) && other.run != finding.run
                };
                if let Some(own) = all[first..].iter_mut().find(is_own)
                    && !own.findings.iter().any(again)
                {
                    own.findings.push(finding);
                }
            }
        }
        all
    }

    /// The title of the project whose own results these are, by the newest run of any scenario.
    #[doc(hidden)]
    pub fn project(&self) -> Option<&str> {
        self.runs.iter().rfind(|run| !run.cells.is_empty()).or(self.runs.last())?.project.as_deref()
    }

    #[doc(hidden)]
    pub fn has_checkups(&self) -> bool {
        self.runs.iter().any(|run| !run.checkups.is_empty())
    }

    /// The runs of each watched command on each machine, the oldest first, without their samples.
    pub fn watched(&self) -> Vec<Vec<(&Recorded, &Watch)>> {
        let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (run, watch) in self.runs.iter().flat_map(|run| run.watches.iter().map(move |watch| (run, watch)))
        {
            all.entry((&watch.name, &run.machine, &watch.command_hash)).or_default().push((run, watch));
        }
        all.into_values().collect()
    }
}
