use faultline_program::DType;

/// A name that is not among the valid ones, with the nearest that are.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("there is no {what} `{name}`; the nearest: {}", nearest.join(", "))]
pub struct UnknownName {
    pub what: String,
    pub name: String,
    pub nearest: Vec<String>,
}

impl UnknownName {
    pub fn new(what: &str, name: &str, valid: impl IntoIterator<Item = impl ToString>) -> Self {
        let wanted = name.to_lowercase();
        let letters = |text: &str| std::collections::BinaryHeap::from_iter(text.chars()).into_sorted_vec();
        let likeness = |other: &str| {
            strsim::jaro_winkler(&wanted, other)
                + strsim::normalized_damerau_levenshtein(&wanted, other)
                + f64::from(u8::from(other.contains(&wanted) || letters(other) == letters(&wanted)))
        };
        let mut nearest: Vec<String> = valid.into_iter().map(|name| name.to_string()).collect();
        nearest.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        let mut named = std::collections::HashSet::new();
        nearest.retain(|name| named.insert(name.clone()));
        nearest.truncate(3);
        Self { what: what.into(), name: name.into(), nearest }
    }
}

/// The dtype of this name, in any spelling that frameworks and their users write.
pub fn dtype_named(name: &str) -> Result<DType, UnknownName> {
    DType::from_name(name.trim()).ok_or_else(|| UnknownName::new("dtype", name, DType::ALL))
}
