//! tqdm's progress bars, as in `Loading: 45%|████▌  | 9/20 [00:04<00:05,  2.13it/s, loss=0.3]`.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;

/// Of one bar. At this many, every other reading goes.
const MOST_READINGS: usize = 8192;
const MOST_BARS: usize = 256;
/// How diffusers, transformers and the model hub label the bars that are not the program's work.
const LOADING: [&str; 3] = ["loading", "fetching", "downloading"];

static METER: LazyLock<Regex> = LazyLock::new(|| {
    let count = r"([\d.]+[kMG]?)";
    let unit = "(?:it|step|batch|img|image|sample|token|frame|epoch)s?";
    Regex::new(&format!(
        r"^(?:{count}/{count}|{count}it) \[[\d:]+(?:<[\d:?]+)?, +{count} ?({unit}/s|s/{unit})"
    ))
    .expect("a valid pattern")
});

#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    /// What it shares with the other readings of its bar: the words before it, and its total.
    pub bar: String,
    pub done: f64,
    pub its_per_sec: f64,
}

fn number(text: &str) -> Option<f64> {
    let scale = ["k", "M", "G"].iter().position(|prefix| text.ends_with(prefix));
    let value: f64 = text[..text.len() - usize::from(scale.is_some())].parse().ok()?;
    Some(value * 1e3_f64.powi(scale.map_or(0, |scale| scale as i32 + 1)))
}

/// The last bar in a line.
pub fn parse(line: &str) -> Option<Reading> {
    line.rmatch_indices(" [").find_map(|(at, _)| {
        let before = line[..at].trim_end_matches(|c: char| c.is_ascii_digit() || "./kMGit".contains(c));
        let start = before.len() + line[before.len()..at].find(|c: char| c.is_ascii_digit())?;
        let found = METER.captures(&line[start..])?;
        let rate = number(&found[4]).map(|rate| if found[5].starts_with("s/") { 1.0 / rate } else { rate });
        let words = before.split([':', '%', '|']).next().unwrap_or_default();
        // Without the letters of escape codes, which move the cursor between nested bars.
        let words =
            words.rsplit("\x1b[A").next().unwrap_or_default().chars().filter(|c| c.is_alphabetic()).take(40);
        Some(Reading {
            bar: words.chain(found.get(2).map_or("", |total| total.as_str()).chars()).collect(),
            done: number(found.get(1).or(found.get(3))?.as_str())?,
            its_per_sec: rate.filter(|rate| rate.is_finite() && *rate > 0.0)?,
        })
    })
}

/// A bar, and all the later ones that look like it.
#[derive(Debug, Default)]
pub struct Bar {
    /// Seconds since the start, iterations in all, and it/s.
    pub readings: Vec<(f64, f64, f64)>,
    seen: u64,
    done: f64,
    iterations: f64,
}

#[derive(Debug, Default)]
pub struct Bars(HashMap<String, Bar>);

impl Bars {
    pub fn add(&mut self, seconds: f64, reading: Reading) {
        if self.0.len() >= MOST_BARS && !self.0.contains_key(&reading.bar) {
            self.0.retain(|_, bar| bar.seen > 2);
        }
        let has_room = self.0.len() < MOST_BARS || self.0.contains_key(&reading.bar);
        let Some(bar) = has_room.then(|| self.0.entry(reading.bar).or_default()) else { return };
        // A bar that closes repeats its last count, with the mean of its whole run for a rate.
        if reading.done == bar.done && bar.seen > 0 {
            return;
        }
        bar.iterations += if reading.done > bar.done { reading.done - bar.done } else { reading.done };
        (bar.done, bar.seen) = (reading.done, bar.seen + 1);
        if bar.seen.is_multiple_of((bar.seen / MOST_READINGS as u64 + 1).next_power_of_two()) {
            bar.readings.push((seconds, bar.iterations, reading.its_per_sec));
        }
        if bar.readings.len() > MOST_READINGS {
            bar.readings = bar.readings.iter().copied().step_by(2).collect();
        }
    }

    fn all(&self, loading: bool) -> impl Iterator<Item = (&String, &Bar)> {
        let loads = |name: &str| LOADING.iter().any(|word| name.to_lowercase().starts_with(word));
        self.0.iter().filter(move |(name, _)| loads(name) == loading)
    }

    /// The one that moved most often: the steps, and not the epochs or the loading of a model.
    pub fn main(&self) -> Option<&Bar> {
        self.all(false).max_by_key(|(name, bar)| (bar.seen, *name)).map(|(_, bar)| bar)
    }

    /// When the last bar that loads something ended, of those that ended before `limit`.
    pub fn loaded(&self, limit: f64) -> Option<f64> {
        let ends = self.all(true).filter_map(|(_, bar)| Some(bar.readings.last()?.0));
        ends.filter(|&end| end < limit).reduce(f64::max)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_form_of_a_bar_is_read() {
        for (line, expected) in [
            (" 45%|████▌     | 9/20 [00:04<00:05,  2.50it/s]", Some(("20", 9.0, 2.5))),
            ("Epoch 3:  10%|#  | 3/30 [02:00<18:00, 40.00s/it, loss=0.1 [x]]", Some(("Epoch30", 3.0, 0.025))),
            ("\x1b[Asplit: 1200it [1:00:01, 1.20kit/s]", Some(("split", 1200.0, 1200.0))),
            ("100%|█| 1.50k/1.50k [00:01<00:00, 999it/s]", Some(("1.50k", 1500.0, 999.0))),
            (" 2/8 [00:08<00:24,  4.00s/step]", Some(("8", 2.0, 0.25))),
            (" 2/8 [00:01<00:03,  2.00steps/s]", Some(("8", 2.0, 2.0))),
            ("  0%|   | 0/20 [00:00<?, ?it/s]", None),
            ("model.bin: 5%|  | 20.0M/400M [00:01<00:19, 20.0MB/s]", None),
            ("1/2 [00:01<00:01, 0.00s/it]", None),
            ("it ran at 3.2it/s", None),
        ] {
            let reading = parse(line);
            assert_eq!(
                reading.as_ref().map(|own| (&*own.bar, own.done, own.its_per_sec)),
                expected,
                "{line}"
            );
        }
    }

    #[test]
    fn the_busiest_bar_counts_on_over_its_restarts() {
        let mut bars = Bars::default();
        for done in 1..9 {
            bars.add(
                done.into(),
                Reading { bar: "Loadingweights8".into(), done: done.into(), its_per_sec: 9.0 },
            );
        }
        assert!(bars.main().is_none() && bars.loaded(9.0) == Some(8.0));
        for (bar, done) in [("epoch", 1), ("epoch", 2), ("", 2), ("", 4), ("", 4), ("", 1), ("", 4)] {
            bars.add(0.0, Reading { bar: bar.into(), done: done.into(), its_per_sec: 1.0 });
        }
        assert_eq!(
            bars.main().unwrap().readings.iter().map(|own| own.1).collect::<Vec<_>>(),
            [2.0, 4.0, 5.0, 8.0]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_text_gives_a_rate_that_is_no_number(line in r"(\PC{0,3}|[0-9.]{0,400}[kM]?|/| \[|00:01|<|, |it/s|s/it|it|é){0,14}") {
            prop_assert!(parse(&line).is_none_or(|reading| reading.its_per_sec.is_finite() && reading.its_per_sec > 0.0));
        }
    }
}
