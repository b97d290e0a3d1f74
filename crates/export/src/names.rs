use std::collections::HashMap;

/// Keywords of either language, and the names that the templates use.
const TAKEN: &str = "and as assert async await box break class const continue crate def del do dyn elif else enum except extern false final finally fn for \
    from gen global if impl import in is lambda let loop macro match mod move mut nonlocal not or pass pub raise ref return self static struct super \
    trait true try type unsafe use where while with yield all bytearray check compiled complex direction expect forward_ad getattr gradients seed \
    tangent_of tracked with_tangent work device divmod dtype end fault float int isinstance len \
    normal ops os print random range results sample seeded shape sys threading torch traceback uniform";

/// Gives each tensor a variable that reads like its name, and is no other's.
#[derive(Default)]
pub struct Names(HashMap<String, String>);

impl Names {
    pub fn of(&mut self, name: &str) -> String {
        if let Some(known) = self.0.get(name) {
            return known.clone();
        }
        let plain: String =
            name.to_lowercase().chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let mut variable = plain.trim_matches('_').to_owned();
        if !variable.starts_with(|c: char| c.is_ascii_alphabetic()) || variable.starts_with("steps_") {
            variable.insert(0, 't');
        }
        while TAKEN.split(' ').any(|taken| taken == variable)
            || self.0.values().any(|known| *known == variable)
        {
            variable.push('_');
        }
        self.0.entry(name.into()).or_insert(variable).clone()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_name_becomes_a_keyword_or_another_name() {
        let mut names = super::Names::default();
        assert_eq!(
            ["q", "%q", "if", "1x", "", "q"].map(|name| names.of(name)),
            ["q", "q_", "if_", "t1x", "t", "q"]
        );
    }
}
