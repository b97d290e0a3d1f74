//! From single releases and ranges of them to one row of stretches.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use faultline_record::Expect;
use pep440_rs::{Operator, Version, VersionSpecifier, VersionSpecifiers};

/// Where runs of one release disagree, the first of these counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measured {
    Fails,
    Passes,
    /// It passed, where it is known to fail only now and then.
    Quiet,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    Has,
    MayHave,
    /// It passed, and that shows no fix.
    NotSeen,
    /// It passes, or is said to. This becomes `Fixed` where that was measured after a failure.
    Clean,
    Fixed,
}

#[derive(Debug, Default)]
pub struct Facts<'a> {
    pub expected: Vec<(&'a VersionSpecifiers, Expect)>,
    measured: BTreeMap<Version, Measured>,
}

#[derive(Debug, Clone, PartialEq)]
enum End {
    Open,
    With(Version),
    Without(Version),
}

/// Releases in a row of which the same is known.
#[derive(Debug, Clone)]
pub struct Stretch {
    pub finding: Finding,
    /// Those that were tried, the oldest first. With none, it is only what the report says.
    pub measured: Vec<Version>,
    ends: [End; 2],
}

impl Stretch {
    pub fn releases(&self) -> String {
        match &self.ends {
            [End::With(a), End::With(b)] if a == b => a.to_string(),
            [End::With(a), End::With(b)] => format!("{a} to {b}"),
            [End::With(a), End::Without(b)] => format!("from {a}, before {b}"),
            [End::With(a), End::Open] => format!("{a} and later"),
            [End::Without(a), End::With(b)] => format!("after {a}, up to {b}"),
            [End::Without(a), End::Without(b)] => format!("after {a}, before {b}"),
            [End::Without(a), End::Open] => format!("after {a}"),
            [End::Open, End::With(b)] => format!("up to {b}"),
            [End::Open, End::Without(b)] => format!("before {b}"),
            [End::Open, End::Open] => "every release".into(),
        }
    }

    pub fn contains(&self, release: &Version) -> bool {
        let is_inside = |end: &End, side| match end {
            End::Open => true,
            End::With(own) => release == own || release.cmp(own) == side,
            End::Without(own) => release.cmp(own) == side,
        };
        is_inside(&self.ends[0], Ordering::Greater) && is_inside(&self.ends[1], Ordering::Less)
    }

    /// The oldest release that is certainly in it.
    pub fn first(&self) -> Option<&Version> {
        if let End::With(first) = &self.ends[0] { Some(first) } else { self.measured.first() }
    }
}

/// The releases at which a specifier's answer changes.
fn bounds(own: &VersionSpecifier) -> Vec<Version> {
    let parts = own.version().release();
    let kept = match own.operator() {
        Operator::EqualStar | Operator::NotEqualStar => parts,
        Operator::TildeEqual => &parts[..parts.len() - 1],
        _ => &[],
    };
    let next = kept.split_last().map(|(last, rest)| Version::new([rest, &[last.saturating_add(1)]].concat()));
    [own.version().clone()].into_iter().chain(next).collect()
}

impl Facts<'_> {
    pub fn note(&mut self, release: Version, measured: Measured) {
        self.measured.entry(release).and_modify(|own| *own = measured.min(*own)).or_insert(measured);
    }

    fn said_of(&self, release: &Version) -> Option<Finding> {
        let finding = |expect| match expect {
            Expect::Fail => Finding::Has,
            Expect::Intermittent => Finding::MayHave,
            Expect::Pass => Finding::Clean,
        };
        self.expected.iter().filter(|(range, _)| range.contains(release)).map(|own| finding(own.1)).min()
    }

    /// Each release that something names and each gap between two, where anything is known of it.
    fn pieces(&self) -> Vec<Stretch> {
        let named = self.expected.iter().flat_map(|(range, _)| range.iter()).flat_map(bounds);
        let named: BTreeSet<Version> = named.chain(self.measured.keys().cloned()).collect();
        let said = |inside: &Version, ends| {
            Some(Stretch { finding: self.said_of(inside)?, measured: Vec::new(), ends })
        };
        let end = |release: Option<&Version>| release.cloned().map_or(End::Open, End::Without);
        let mut pieces = Vec::from_iter(said(&Version::new([0]), [End::Open, end(named.first())]));
        for (release, next) in named.iter().zip(named.iter().skip(1).map(Some).chain([None])) {
            let ends = [End::With(release.clone()), End::With(release.clone())];
            let finding = self.measured.get(release).map(|measured| match measured {
                Measured::Fails => Finding::Has,
                Measured::Passes => Finding::Clean,
                Measured::Quiet => Finding::NotSeen,
            });
            pieces.extend(match finding {
                Some(finding) => Some(Stretch { finding, measured: vec![release.clone()], ends }),
                None => said(release, ends),
            });
            let just_after = Version::new([release.release(), &[0, 0, 0, 1]].concat());
            pieces.extend(said(&just_after, [end(Some(release)), end(next)]));
        }
        pieces
    }

    /// With `proven`, the work is known to have failed where it is said to.
    pub fn stretches(&self, proven: bool) -> Vec<Stretch> {
        let mut all = self.pieces();
        all.dedup_by(|next, kept| {
            let is_alike = next.finding == kept.finding;
            if is_alike {
                kept.measured.append(&mut next.measured);
                kept.ends[1] = next.ends[1].clone();
            }
            is_alike
        });
        let mut has_failed = false;
        for own in &mut all {
            let is_measured = !own.measured.is_empty();
            has_failed |= own.finding == Finding::Has && (is_measured || proven);
            if own.finding == Finding::Clean && is_measured {
                own.finding = if has_failed { Finding::Fixed } else { Finding::NotSeen };
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use {Expect::*, Measured::*};

    fn strip(expected: &[(&str, Expect)], measured: &[(&str, Measured)], proven: bool) -> String {
        let ranges = Vec::from_iter(expected.iter().map(|(range, expect)| (range.parse().unwrap(), *expect)));
        let mut facts =
            Facts { expected: ranges.iter().map(|(range, own)| (range, *own)).collect(), ..Facts::default() };
        measured.iter().for_each(|(release, own)| facts.note(release.parse().unwrap(), *own));
        let words = |own: Stretch| format!("{:?} {} ({})", own.finding, own.releases(), own.measured.len());
        Vec::from_iter(facts.stretches(proven).into_iter().map(words)).join("; ")
    }

    #[test]
    fn ranges_and_single_releases_make_one_strip() {
        assert_eq!(
            strip(
                &[(">=2.3,<2.4.1", Fail), ("<2.4.1", Intermittent)],
                &[("2.16.0", Passes), ("2.3.1", Fails), ("2.4.1", Passes)],
                true
            ),
            "MayHave before 2.3 (0); Has from 2.3, before 2.4.1 (1); Fixed 2.4.1 to 2.16.0 (2)"
        );
        assert_eq!(
            strip(&[("==2.0.*", Fail), (">=2.1", Pass)], &[], false),
            "Has from 2.0, before 2.1 (0); Clean 2.1 and later (0)"
        );
    }

    #[test]
    fn only_a_sure_pass_after_a_failure_is_a_fix() {
        let said = [("<2", Fail)];
        assert_eq!(strip(&said, &[("3", Passes)], false), "Has before 2 (0); NotSeen 3 (1)");
        assert_eq!(strip(&said, &[("3", Passes)], true), "Has before 2 (0); Fixed 3 (1)");
        assert_eq!(
            strip(&[], &[("1", Passes), ("2", Fails), ("3", Quiet)], true),
            "NotSeen 1 (1); Has 2 (1); NotSeen 3 (1)"
        );
        assert_eq!(strip(&[], &[("2", Passes), ("2", Fails), ("2", Passes)], true), "Has 2 (1)");
    }
}
