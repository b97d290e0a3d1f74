//! A reference that was computed elsewhere: by a script, or for a traced op.

use faultline_program::{DType, HostTensor};

use crate::Expected;
use crate::origin::Origin;

impl Expected {
    /// For a result in `dtype`. `honest` is a trusted run in that dtype; without it, only the rounding of the
    /// truth is allowed for. `None` if the two differ in shape, or one of the three is complex and another is not.
    pub fn given(name: &str, dtype: DType, truth: &HostTensor, honest: Option<&HostTensor>) -> Option<Self> {
        let fits =
            |other: &HostTensor| other.shape == truth.shape && other.dtype.is_complex() == dtype.is_complex();
        let honest = Some(honest).filter(|honest| fits(truth) && honest.is_none_or(fits))?;
        let (values, rounded) = (truth.to_f64(), truth.dtype.unit_roundoff());
        let unfit = if dtype.is_exact() {
            values.iter().any(|value| value.abs() * rounded >= 1.0)
        } else {
            rounded > dtype.unit_roundoff()
        };
        let exact = dtype.is_exact() && !unfit;
        Some(Self {
            name: name.into(),
            dtype,
            coarsest: if unfit { truth.dtype } else { dtype },
            shape: truth.shape.clone(),
            honest: match honest.filter(|_| !dtype.is_exact()) {
                Some(honest) => honest.to_f64(),
                None => values.iter().map(|&value| dtype.nearest(value)).collect(),
            },
            borrowed: honest.is_some() && !dtype.is_exact(),
            origin: vec![if exact { Origin::Copied } else { Origin::Computed }; values.len()],
            truth: values,
            integers: truth.to_i64(),
            unfit: unfit.then_some("the truth has fewer digits than the result"),
            ..Self::blank()
        })
    }

    /// From a reference that was computed elsewhere, and what an honest run in the narrow dtype gave.
    /// `None` if their shapes differ.
    pub fn from_reference(name: &str, truth: &HostTensor, honest: &HostTensor) -> Option<Self> {
        Self::given(name, honest.dtype, truth, Some(honest))
    }

    /// Where `conventions` is not 0, a NaN of the truth was made from infinities, and kernels differ on it.
    #[must_use]
    pub fn with_conventions(mut self, conventions: &HostTensor) -> Self {
        let marked = self.origin.iter_mut().zip(conventions.values()).filter(|(_, mark)| *mark != 0.0);
        marked.for_each(|(origin, _)| *origin = Origin::Convention);
        self
    }

    /// Where `disputed` is not 0, nothing is judged.
    #[must_use]
    pub fn with_disputes(mut self, disputed: &HostTensor) -> Self {
        for (origin, _) in self.origin.iter_mut().zip(disputed.values()).filter(|(_, mark)| *mark != 0.0) {
            (*origin, self.is_undisputed) = (Origin::Disputed, false);
        }
        self
    }

    /// For an honest run that models a kernel's roundings, as the oracle's own does, and is no other kernel's result.
    #[must_use]
    pub fn modelled(self) -> Self {
        Self { borrowed: false, by_rows: true, ..self }
    }

    /// For an input, which has to be its truth exactly.
    #[must_use]
    pub fn of_input(self) -> Self {
        Self { origin: vec![Origin::Input; self.truth.len()], ..self }
    }

    /// For a result that will never have an honest run. Its small values may come of cancellation, as those of a
    /// spectrum do, so they may be as far off as their rows.
    #[must_use]
    pub fn without_honest_run(self) -> Self {
        Self { by_rows: true, ..self }
    }

    /// For the result of a whole model. A right one's largest error can be 20 times its usual one,
    /// so an element is held against the honest run's largest, and no tile is judged.
    #[must_use]
    pub fn of_whole_model(self) -> Self {
        Self { clustered: true, ..self }
    }
}
