use serde_json::Value;

/// A report with its comments.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Issue {
    pub title: Option<String>,
    pub url: Option<String>,
    pub text: String,
}

impl Issue {
    /// From the REST API's form, or that of `gh issue view --json`.
    pub(crate) fn from_json(issue: &Value) -> Self {
        let field = |name: &str| issue[name].as_str().map(str::to_owned);
        let mut own =
            Self { title: field("title"), url: field("html_url").or(field("url")), text: String::new() };
        own.add([issue]);
        own.add(issue["comments"].as_array().into_iter().flatten());
        own
    }

    pub(crate) fn add<'a>(&mut self, posts: impl IntoIterator<Item = &'a Value>) {
        self.text.extend(
            posts
                .into_iter()
                .filter_map(|post| post["body"].as_str())
                .map(|body| body.replace("\r\n", "\n") + "\n\n"),
        );
    }

    /// From a saved report: text, Markdown, JSON or a web page.
    pub fn from_saved(text: &str) -> Self {
        if let Some(issue) =
            serde_json::from_str::<Value>(text).ok().filter(|issue| issue.get("body").is_some())
        {
            return Self::from_json(&issue);
        }
        let start = text.trim_start().chars().take(14).collect::<String>().to_lowercase();
        let text = if start.starts_with("<!doctype html") || start.starts_with("<html") {
            without_markup(text)
        } else {
            text.to_owned()
        };
        // A saved report often starts in the middle of its page, or with a template's heading.
        let first =
            text.lines().map(|line| line.trim_start_matches(['#', ' ']).trim()).find(|line| !line.is_empty());
        let title = first
            .filter(|line| {
                line.split(' ').count() >= if text.trim_start().starts_with("# ") { 3 } else { 4 }
                    && line.len() <= 150
                    && !line.to_lowercase().contains("describe the bug")
            })
            .map(str::to_owned);
        Self { title, url: None, text }
    }
}

fn without_markup(page: &str) -> String {
    let swap = |text: &str, old: &str, by: &str| crate::pattern(old).replace_all(text, by).into_owned();
    let page = swap(
        &swap(page, r"(?is)<script.*?</script>|<style.*?</style>", ""),
        r"(?i)</?pre\b[^>]*>",
        "\n```\n",
    );
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#39;", "'"), ("&amp;", "&")];
    entities.into_iter().fold(
        swap(&swap(&page, r"(?i)<br\b[^>]*>|</(p|title|h\d|li)>", "\n"), r"<[^>]*>", ""),
        |text, (entity, by)| text.replace(entity, by),
    )
}
