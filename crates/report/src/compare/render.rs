use faultline_record::rate;

use super::{Comparison, Half, Pair, Ratio};
use crate::formats::csv::known;
use crate::formats::{csv, markdown, table};
use crate::words::{self, or_nothing};

const COLUMNS: [&str; 11] = [
    "claim",
    "where",
    "dtype",
    "verdict A",
    "verdict B",
    "it/s A",
    "it/s B",
    "it/s B/A",
    "peak A",
    "peak B",
    "peak B/A",
];
const LEGEND: &str = "Figures are each claim's trigger's, where it passed, over its last 10 runs at most. A ratio needs the same program on both \
    sides, and has its 95% interval. With * that comes from the samples of one run, and misses how much runs differ; with ? there is too little to tell.";

impl Comparison {
    fn heading(&self) -> String {
        let ran = |half: &Option<Half>| {
            half.as_ref()
                .filter(|half| !half.not_checked)
                .map(|half| half.verdict)
                .filter(|&verdict| verdict != faultline_record::Verdict::NotRun)
        };
        let both: Vec<_> = self.pairs.iter().filter_map(|pair| ran(&pair.a).zip(ran(&pair.b))).collect();
        let (differ, others) = (both.iter().filter(|(a, b)| a != b).count(), self.pairs.len() - both.len());
        let side = |label: &str, index: usize, half: fn(&Pair) -> Option<&Half>| {
            let stacks: std::collections::BTreeSet<&str> = self
                .pairs
                .iter()
                .filter_map(half)
                .map(|half| &*half.stack)
                .filter(|stack| !stack.is_empty())
                .collect();
            format!(
                "{label} is {} ({}).",
                self.names[index],
                stacks.into_iter().collect::<Vec<_>>().join("; ")
            )
        };
        let (a, b) = (side("A", 0, |pair| pair.a.as_ref()), side("B", 1, |pair| pair.b.as_ref()));
        format!(
            "{a} {b} Claims that ran on both sides: {}, of which {differ} with another verdict. Not on both: {others}.",
            both.len()
        )
    }

    fn rows(&self) -> impl Iterator<Item = [String; 11]> {
        // Whatever tells the rows of one side apart.
        let varies = |part: fn(&Half) -> String| {
            let sides: [fn(&Pair) -> Option<&Half>; 2] = [|pair| pair.a.as_ref(), |pair| pair.b.as_ref()];
            sides.into_iter().any(|side| {
                self.pairs.iter().filter_map(side).map(part).collect::<std::collections::HashSet<_>>().len()
                    > 1
            })
        };
        let machines = varies(|half| half.machine.clone());
        let halves = self.pairs.iter().flat_map(|pair| [&pair.a, &pair.b]).flatten();
        let sizes = halves.map(|half| half.profile).collect::<std::collections::HashSet<_>>().len() > 1;
        self.pairs.iter().map(move |pair| {
            let halves = [&pair.a, &pair.b];
            let mut places: Vec<String> = halves
                .into_iter()
                .flatten()
                .map(|half| {
                    if machines {
                        format!("{} {}", half.machine, half.backend)
                    } else {
                        half.backend.to_string()
                    }
                })
                .collect();
            places.dedup();
            let verdict = |half: &Half| {
                let verdict = words::qualified(half.verdict, half.not_checked, half.marginal);
                format!("{}{verdict}", if half.stale { "stale: " } else { "" })
            };
            let [verdict_a, verdict_b] = halves.map(|half| half.as_ref().map_or("no result".into(), verdict));
            let [rate_a, rate_b] =
                halves.map(|half| or_nothing(half.as_ref().and_then(|half| half.its_per_sec).map(rate)));
            let [peak_a, peak_b] =
                halves.map(|half| or_nothing(half.as_ref().and_then(|half| half.peak_bytes)));
            let labels = |half: &Half| words::labels(half.source.as_deref(), sizes.then_some(half.profile));
            let mut labels: Vec<String> = halves.into_iter().flatten().map(labels).collect();
            labels.dedup();
            let name = format!("{}/{}{}", pair.scenario, pair.claim, labels.concat());
            [
                name,
                places.join(" / "),
                pair.dtype.to_string(),
                verdict_a,
                verdict_b,
                rate_a,
                rate_b,
                or_nothing(pair.its_ratio),
                peak_a,
                peak_b,
                or_nothing(pair.peak_ratio),
            ]
        })
    }

    pub fn table(&self) -> String {
        [
            table::paragraph(0, &self.heading()),
            table::grid(COLUMNS, self.rows(), 5..),
            table::paragraph(0, LEGEND),
        ]
        .join("\n")
    }

    pub fn markdown(&self) -> String {
        format!(
            "{}\n\n{}\n{}\n",
            markdown::text(&self.heading()),
            markdown::grid(COLUMNS, self.rows(), 5),
            markdown::text(LEGEND)
        )
    }

    pub fn json(&self) -> String {
        self.pairs.iter().map(|pair| format!("{}\n", serde_json::json!(pair))).collect()
    }

    pub fn csv(&self) -> String {
        let header = [
            "scenario",
            "claim",
            "dtype",
            "machine_a",
            "backend_a",
            "verdict_a",
            "stale_a",
            "its_per_sec_a",
            "peak_bytes_a",
            "machine_b",
            "backend_b",
            "verdict_b",
            "stale_b",
            "its_per_sec_b",
            "peak_bytes_b",
            "its_ratio",
            "its_low",
            "its_high",
            "its_basis",
            "peak_ratio",
            "peak_low",
            "peak_high",
            "peak_basis",
        ];
        let half = |half: &Option<Half>| match half {
            Some(half) => vec![
                half.machine.clone(),
                half.backend.to_string(),
                half.verdict.to_string(),
                half.stale.to_string(),
                known(half.its_per_sec),
                known(half.peak_bytes.map(|peak| peak.0)),
            ],
            None => vec![String::new(); 6],
        };
        let ratio = |ratio: Option<Ratio>| match ratio {
            Some(ratio) => vec![
                ratio.value.to_string(),
                known(ratio.low),
                known(ratio.high),
                known(ratio.basis.map(|basis| format!("{basis:?}").to_lowercase())),
            ],
            None => vec![String::new(); 4],
        };
        let row = |pair: &Pair| {
            let fields = [
                vec![pair.scenario.clone(), pair.claim.clone(), pair.dtype.to_string()],
                half(&pair.a),
                half(&pair.b),
                ratio(pair.its_ratio),
                ratio(pair.peak_ratio),
            ];
            fields.concat().try_into().expect("a field for each column")
        };
        csv::grid(header, self.pairs.iter().map(row))
    }
}
