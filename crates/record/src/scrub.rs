//! Results are published, and error messages quote paths and URLs.

use std::sync::LazyLock;

use regex_lite::Regex;

/// Shorter values would match ordinary words.
const SHORTEST_SECRET: usize = 8;
/// These logins name nobody, and are words of ordinary messages.
const NOBODY: [&str; 6] = ["root", "user", "admin", "runner", "ubuntu", "test"];

static PATTERNS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        (r#"(?i)(/home/|/Users/|[a-z]:[\\/]+Users[\\/]+)([^/\\\n'":]+[/\\]|[^/\\\s'":]+)"#, "~/"),
        (r"://[^/\s@]+@", "://<hidden>@"),
        (r"\b(hf_|gh[pousr]_|github_pat_|pypi-|sk-)[A-Za-z0-9_-]{16,}", "<hidden>"),
        (r#"(?i)(\bbearer |\b(token|password|secret|api_?key)=)[^\s&'"]+"#, "$1<hidden>"),
    ]
    .map(|(pattern, replacement)| (Regex::new(pattern).expect("a valid pattern"), replacement))
});

/// Takes user names, home paths and tokens out of text.
#[derive(Debug, Clone, Default)]
pub struct Scrubber {
    literals: Vec<(String, &'static str)>,
    users: Vec<Regex>,
}

impl Scrubber {
    /// Knows the home, the user and the secrets that these environment variables give away.
    pub fn new(env: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut scrubber = Self::default();
        for (name, value) in env {
            let name = name.to_uppercase();
            let is_secret = ["TOKEN", "SECRET", "PASSWORD", "_KEY"].iter().any(|word| name.contains(word));
            if is_secret && value.len() >= SHORTEST_SECRET {
                scrubber.literals.push((value, "<hidden>"));
            } else if ["HOME", "USERPROFILE"].contains(&&*name) && value.len() > 1 {
                scrubber.literals.push((value, "~"));
            } else if ["USER", "USERNAME", "LOGNAME"].contains(&&*name)
                && value.len() > 2
                && !NOBODY.contains(&&*value)
            {
                scrubber.users.extend(Regex::new(&format!(r"(^|\W){}($|\W)", regex_lite::escape(&value))));
            }
        }
        scrubber
    }

    pub fn of_this_process() -> Self {
        Self::new(
            std::env::vars_os()
                .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into())),
        )
    }

    pub fn clean(&self, text: &str) -> String {
        let text =
            self.literals.iter().fold(text.to_owned(), |text, (secret, mask)| text.replace(secret, mask));
        let text = PATTERNS
            .iter()
            .fold(text, |text, (pattern, mask)| pattern.replace_all(&text, *mask).into_owned());
        self.users.iter().fold(text, |text, user| user.replace_all(&text, "$1<user>$2").into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_text_is_masked_and_the_rest_kept() {
        let env = [("HOME", "/srv/ada"), ("USER", "ada"), ("CI_TOKEN", "s3cr3t-value")];
        let scrubber = Scrubber::new(env.map(|(name, value)| (name.into(), value.into())));
        for (text, clean) in [
            ("File \"/srv/ada/x.py\"", "File \"~/x.py\""),
            (r"C:\Users\Ada King\venv\a.py", r"~/venv\a.py"),
            ("/Users/bo/lib and /home/cy", "~/lib and ~/"),
            (
                "https://me:pw@example.org/simple?token=abc&x=1",
                "https://<hidden>@example.org/simple?token=<hidden>&x=1",
            ),
            ("sent s3cr3t-value, hf_abcdefghijklmnopqrstu", "sent <hidden>, <hidden>"),
            ("/tmp/ada/adapter", "/tmp/<user>/adapter"),
        ] {
            assert_eq!(scrubber.clean(text), clean);
        }
    }
}
