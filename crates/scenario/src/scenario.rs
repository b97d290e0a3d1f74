use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use faultline_program::DType;
use faultline_record::{self as record, Device, Expect, Kinship, Outcome, Profile};

use crate::{Claim, Expectation, Stack, Symptom};

/// All that a scenario's claims may depend on. The backend is not part of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// The cell's; f32 in a scenario without dtypes.
    pub dtype: DType,
    pub profile: Profile,
    /// Use the report's own sizes: in the full profile, and always on the report's own device.
    pub full_size: bool,
}

impl Setting {
    pub fn new(dtype: Option<DType>, profile: Profile, kinship: Kinship) -> Self {
        Self {
            dtype: dtype.unwrap_or(DType::F32),
            profile,
            full_size: profile == Profile::Full || kinship == Kinship::Original,
        }
    }
}

/// The releases on which a bug was measured, each as the `PACKAGE==VERSION` that it takes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Seen {
    /// None where the linked candle or wgpu has the bug.
    pub bad: Vec<String>,
    /// None where no fix is known.
    pub good: Vec<String>,
}

impl Seen {
    pub fn new(bad: Vec<String>, good: Vec<String>) -> Self {
        Self { bad, good }
    }
}

type Claims = dyn Fn(Setting) -> Vec<Claim> + Send + Sync;

/// One bug report.
#[derive(Clone)]
#[non_exhaustive]
pub struct Scenario {
    pub name: String,
    /// What the report says, in a sentence.
    pub summary: String,
    pub url: String,
    /// The stack of the report, in words.
    pub reported_on: String,
    /// The device family that the report names.
    pub original: Stack,
    /// These triggers have been seen to fire on that family.
    pub proven: bool,
    /// The backends for which the work makes sense.
    pub runs_on: Stack,
    /// Empty for work without a dtype.
    pub dtypes: Vec<DType>,
    /// `runs_on` is a guess from its scripts' text. What they ask for as they run decides.
    pub guessed_backends: bool,
    /// The same of `dtypes`.
    pub guessed_dtypes: bool,
    /// The Python packages that it needs besides torch.
    pub packages: Vec<String>,
    /// The first that covers a case is the one that counts.
    pub expectations: Vec<Expectation>,
    pub seen: Option<Seen>,
    /// No one has read it yet, so it runs only when its file is named.
    pub draft: bool,
    /// The user's file that it was loaded from.
    pub file: Option<PathBuf>,
    claims: Arc<Claims>,
}

impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scenario").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Scenario {
    pub fn new(
        name: &str,
        summary: &str,
        url: &str,
        claims: impl Fn(Setting) -> Vec<Claim> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            summary: summary.into(),
            url: url.into(),
            reported_on: String::new(),
            original: Stack::default(),
            proven: false,
            runs_on: Stack::default(),
            dtypes: DType::FLOATS.into(),
            guessed_backends: false,
            guessed_dtypes: false,
            packages: Vec::new(),
            expectations: Vec::new(),
            seen: None,
            draft: false,
            file: None,
            claims: Arc::new(claims),
        }
    }

    #[must_use]
    pub fn reported_on(self, words: &str, original: Stack) -> Self {
        Self { reported_on: words.into(), original, ..self }
    }

    #[must_use]
    pub fn proven(self) -> Self {
        Self { proven: true, ..self }
    }

    #[must_use]
    pub fn runs_on(self, runs_on: Stack, dtypes: &[DType]) -> Self {
        Self { runs_on, dtypes: dtypes.into(), ..self }
    }

    #[must_use]
    pub fn needs(mut self, package: &str) -> Self {
        self.packages.push(package.into());
        self
    }

    #[must_use]
    pub fn expect(mut self, expectation: Expectation) -> Self {
        self.expectations.push(expectation);
        self
    }

    /// With these claims in every setting.
    #[must_use]
    pub fn with_claims(self, claims: Vec<Claim>) -> Self {
        Self { claims: Arc::new(move |_| claims.clone()), ..self }
    }

    /// With each of its cases changed.
    #[must_use]
    #[doc(hidden)]
    pub fn with_cases(self, change: impl Fn(&mut crate::Case) + Send + Sync + 'static) -> Self {
        let own = self.claims.clone();
        let claims = move |setting| {
            let mut claims = own(setting);
            for Claim { trigger, controls, workarounds, .. } in &mut claims {
                [trigger].into_iter().chain(controls).chain(workarounds).for_each(&change);
            }
            claims
        };
        Self { claims: Arc::new(claims), ..self }
    }

    /// With these in place of each claim's own.
    #[must_use]
    pub fn with_symptoms(self, symptoms: Vec<Symptom>) -> Self {
        let own = self.claims.clone();
        let claims = move |setting| {
            own(setting).into_iter().map(|claim| Claim { symptoms: symptoms.clone(), ..claim }).collect()
        };
        Self { claims: Arc::new(claims), ..self }
    }

    pub fn claims(&self, setting: Setting) -> Vec<Claim> {
        (self.claims)(setting)
    }

    /// The claims at their fullest, for listing them.
    pub fn all_claims(&self) -> Vec<Claim> {
        self.claims(Setting::new(self.dtypes.last().copied(), Profile::Full, Kinship::Original))
    }

    /// Its backends and its dtypes, in words.
    pub fn reach(&self) -> (String, String) {
        fn list(items: &[impl ToString], none: &str) -> String {
            if items.is_empty() {
                none.into()
            } else {
                items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
            }
        }
        (list(self.runs_on.backends(), "every backend"), list(&self.dtypes, "any dtype"))
    }

    pub fn kinship(&self, device: &Device) -> Kinship {
        if self.original.contains(device) { Kinship::Original } else { Kinship::Analogue }
    }

    pub fn expectation(&self, case: &record::Case, device: &Device) -> Option<&Expectation> {
        self.expectations.iter().find(|expectation| expectation.covers(case, device))
    }

    /// Notes in a finished case what was expected of it, and whether it is news.
    pub fn annotate(&self, claim: &Claim, case: &mut record::Case, device: &Device) {
        let known = self.expectation(case, device);
        case.expected = known.map(|known| known.expect);
        let explained = known.is_some_and(|known| known.explains(claim, case));
        case.broken_setup = crate::claim::is_slip(case) && !explained && !claim.accepts(case);
        case.news = match case.outcome {
            Outcome::Unsupported | Outcome::Skipped => false,
            // Work that ran on the CPU says nothing about the device.
            Outcome::Pass => case.expected == Some(Expect::Fail) && case.fallback.is_none(),
            _ => !explained && !case.broken_setup,
        };
    }
}
