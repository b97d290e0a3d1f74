//! Which release to try next, and what the answers come to. It knows releases only by their order.

use std::collections::{BTreeMap, BTreeSet};

/// A release beside a change is tried this often, to see whether the failure is steady.
const CONFIRMATIONS: u32 = 3;
/// If it is not, the release has to pass this often. A fault in 1 run of 5 gets by once in 87 times.
const PASSES_IF_INTERMITTENT: u32 = 20;
/// Where nothing has failed at all, every minor release gets this many tries.
const SECOND_LOOK: u32 = 5;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    Good,
    /// With the signature by which failures are grouped.
    Bad(String),
    Unjudged(String),
}

/// One try of one release: the state of each thing that is followed, or why there is none.
pub type Answer = Result<BTreeMap<String, State>, String>;

/// A quick try may cut corners that a careful one may not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Care {
    Quick,
    Careful,
}

#[derive(Debug, Clone)]
struct Tried {
    care: Care,
    tries: u32,
    answer: Answer,
}

#[derive(Debug, Default)]
pub struct Search {
    tried: BTreeMap<usize, Tried>,
    /// Those that failed a quick try, and have passed every careful one so far.
    suspects: BTreeSet<usize>,
    pub intermittent: bool,
}

impl Search {
    /// `minors` are the releases of each minor version, as a range of indices. Each gets `tries` at first.
    pub fn run<E>(
        minors: &[std::ops::Range<usize>],
        tries: u32,
        probe: &mut impl FnMut(usize, Care) -> Result<Answer, E>,
    ) -> Result<Self, E> {
        let mut search = Self::default();
        for tries in [tries, SECOND_LOOK] {
            if search.failing().is_empty() {
                // A bug that a minor release brings is often gone in its first patch.
                for minor in minors {
                    search.top_up(minor.start, Care::Quick, tries, probe)?;
                    if !search.is_judged(minor.start) || std::ptr::eq(minor, &minors[minors.len() - 1]) {
                        search.top_up(minor.end - 1, Care::Quick, tries, probe)?;
                    }
                }
            }
        }
        while let Some((release, care, tries)) = search.next() {
            search.top_up(release, care, tries, probe)?;
        }
        Ok(search)
    }

    /// Of so many commits, starting with the first and the last.
    pub fn run_between<E>(
        count: usize,
        probe: &mut impl FnMut(usize, Care) -> Result<Answer, E>,
    ) -> Result<Self, E> {
        let mut search = Self::default();
        // Those at either end may not be judged.
        for end in [Vec::from_iter(0..count), Vec::from_iter((0..count).rev())] {
            for commit in end {
                search.top_up(commit, Care::Careful, 1, probe)?;
                if search.is_judged(commit) {
                    break;
                }
            }
        }
        while let Some((commit, care, tries)) = search.next() {
            search.top_up(commit, care, tries, probe)?;
        }
        Ok(search)
    }

    /// Tries a release until it has had `tries`. A quick look ends at the first failure.
    fn top_up<E>(
        &mut self,
        release: usize,
        care: Care,
        tries: u32,
        probe: &mut impl FnMut(usize, Care) -> Result<Answer, E>,
    ) -> Result<(), E> {
        loop {
            let known = self.tried.get(&release);
            let settled = |known: &Tried| {
                known.tries >= tries
                    || !self.is_judged(release)
                    || (care == Care::Quick
                        && known
                            .answer
                            .iter()
                            .flat_map(BTreeMap::values)
                            .any(|state| matches!(state, State::Bad(_))))
            };
            if known
                .is_some_and(|known| (known.care == care || known.care == Care::Careful) && settled(known))
            {
                return Ok(());
            }
            let mut next = Tried { care, tries: 1, answer: probe(release, care)? };
            if let Some(Tried { care: earlier, tries, answer: Ok(before) }) = known {
                let mut now = next.answer.unwrap_or_default();
                for (subject, before) in before {
                    let state = now.entry(subject.clone()).or_insert(before.clone());
                    self.intermittent |= matches!(
                        (before, &state),
                        (State::Good, State::Bad(_)) | (State::Bad(_), State::Good)
                    );
                    if matches!(state, State::Bad(_)) {
                        self.suspects.remove(&release);
                    } else if *earlier != care && matches!((before, &state), (State::Bad(_), State::Good)) {
                        self.suspects.insert(release);
                    }
                    // One failure makes a release bad, unless only a quick try saw it.
                    if (*earlier == care && matches!(before, State::Bad(_)))
                        || matches!(state, State::Unjudged(_))
                    {
                        *state = before.clone();
                    }
                }
                next = Tried { care, tries: if *earlier == care { tries + 1 } else { 1 }, answer: Ok(now) };
            }
            self.tried.insert(release, next);
        }
    }

    fn is_judged(&self, release: usize) -> bool {
        self.tried.get(&release).is_some_and(|tried| {
            tried.answer.iter().flat_map(BTreeMap::values).any(|state| !matches!(state, State::Unjudged(_)))
        })
    }

    /// The things that fail in some release.
    pub fn failing(&self) -> BTreeSet<&String> {
        self.tried
            .values()
            .flat_map(|tried| tried.answer.iter().flatten())
            .filter(|(_, state)| matches!(state, State::Bad(_)))
            .map(|(subject, _)| subject)
            .collect()
    }

    pub fn subjects(&self) -> BTreeSet<&String> {
        self.tried.values().flat_map(|tried| tried.answer.iter().flat_map(BTreeMap::keys)).collect()
    }

    /// Every release that was tried, in order.
    pub fn states(&self, subject: &str) -> Vec<(usize, State)> {
        let state = |tried: &Tried| match &tried.answer {
            Ok(states) => states.get(subject).cloned().unwrap_or(State::Unjudged("it did not run".into())),
            Err(why) => State::Unjudged(why.clone()),
        };
        self.tried.iter().map(|(&release, tried)| (release, state(tried))).collect()
    }

    /// Each two judged releases that differ, with none that is judged between them.
    pub fn edges(&self, subject: &str) -> Vec<[(usize, State); 2]> {
        let judged: Vec<_> = self
            .states(subject)
            .into_iter()
            .filter(|(_, state)| !matches!(state, State::Unjudged(_)))
            .collect();
        judged
            .windows(2)
            .filter(|pair| pair[0].1 != pair[1].1)
            .map(|pair| [pair[0].clone(), pair[1].clone()])
            .collect()
    }

    fn next(&self) -> Option<(usize, Care, u32)> {
        let untried = |from: usize, to: usize| {
            let open: Vec<usize> =
                (from + 1..to).filter(|release| !self.tried.contains_key(release)).collect();
            // Most changes come with a minor release, so the one just before it settles the matter.
            if open.len() == to - from - 1 {
                open.last().copied().filter(|_| self.tried[&to].care == Care::Quick)
            } else {
                None
            }
            .or(open.get(open.len() / 2).copied())
        };
        let tries = |release: &usize| self.tried[release].tries;
        if let Some(&suspect) = self.suspects.iter().find(|&suspect| tries(suspect) < PASSES_IF_INTERMITTENT)
        {
            return Some((suspect, Care::Careful, tries(&suspect) + 1));
        }
        for subject in self.failing() {
            for [(from, earlier), (to, later)] in self.edges(subject) {
                if let Some(release) = untried(from, to) {
                    return Some((release, Care::Careful, 1));
                }
                // Only a change between good and bad is worth the cost of making sure.
                if earlier != State::Good && later != State::Good {
                    continue;
                }
                let needed = |release, state: &State| match *state {
                    _ if release != from && release != to => 1,
                    State::Good if self.intermittent => PASSES_IF_INTERMITTENT,
                    _ => CONFIRMATIONS,
                };
                let wanting = |release: usize| {
                    let (tried, tries) = (
                        &self.tried[&release],
                        needed(release, if release == from { &earlier } else { &later }),
                    );
                    (tried.care == Care::Quick || (tried.tries < tries && self.is_judged(release))).then(
                        || {
                            (
                                release,
                                Care::Careful,
                                if tried.care == Care::Quick { 1 } else { tried.tries + 1 },
                            )
                        },
                    )
                };
                if let Some(next) = (from..=to).find_map(wanting) {
                    return Some(next);
                }
            }
            // Where a failure borders on releases that cannot be judged, its first and last are still worth knowing.
            let states = self.states(subject);
            let borders = states.windows(2).filter(|pair| {
                matches!(
                    (&pair[0].1, &pair[1].1),
                    (State::Bad(_), State::Unjudged(_)) | (State::Unjudged(_), State::Bad(_))
                )
            });
            if let Some(release) = borders.filter_map(|pair| untried(pair[0].0, pair[1].0)).next() {
                return Some((release, Care::Quick, 1));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each release, and a space between minor versions: `.` passes, `?` cannot be
    /// judged, `%` fails once in five tries, and any other is a failure's signature.
    fn edges(releases: &str, seed: u64) -> (Vec<(usize, usize)>, usize) {
        let (letters, mut start, mut probes) = (releases.replace(' ', "").into_bytes(), 0, 0);
        let minor = |minor: &str| {
            start += minor.len();
            start - minor.len()..start
        };
        let mut probe = |release: usize, _| {
            probes += 1;
            let state = match letters[release] {
                b'?' => return Ok::<_, ()>(Err("no wheel".into())),
                b'%' if !faultline_program::mix(seed, probes).is_multiple_of(5) => State::Good,
                b'.' => State::Good,
                letter => State::Bad(letter.to_string()),
            };
            Ok(Ok([("bug".into(), state)].into()))
        };
        let search = Search::run(&releases.split(' ').map(minor).collect::<Vec<_>>(), 1, &mut probe).unwrap();
        (search.edges("bug").iter().map(|[from, to]| (from.0, to.0)).collect(), search.tried.len())
    }

    #[test]
    fn changes_are_narrowed_to_neighbours() {
        for (releases, expected) in [
            ("xx xxx .. ...", &[(4, 5)][..]),
            (".. .. x. ..", &[(3, 4), (4, 5)]),
            ("........xxxxx xx", &[(7, 8)]),
            (".. ..xx xxx x..", &[(3, 4), (9, 10)]),
            ("?? ?y xx ?? ?.", &[(3, 4), (5, 9)]),
            ("... ...", &[]),
            ("xx x", &[]),
            ("??", &[]),
        ] {
            assert_eq!(edges(releases, 0).0, expected, "{releases}");
        }
        assert_eq!(edges("xxxxxxxx xxxxxxxx ........ ........", 0).1, 6);
    }

    #[test]
    fn an_intermittent_failure_is_placed_by_repeating() {
        let right =
            (0..200).filter(|&seed| edges(".. ... %% %%% % %% .. ..", seed).0 == [(4, 5), (12, 13)]).count();
        assert!(right >= 180, "{right}");
    }
}
