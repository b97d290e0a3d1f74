//! An issue or a pull request, from GitHub's REST API.

use std::io::Read;
use std::time::Duration;

use reqwest::Url;
use reqwest::blocking::{Client, Response};
use serde_json::Value;

use crate::Issue;

const PAGES: usize = 10;
const PAGE_BYTES: u64 = 16 << 20;
const RETRIES: usize = 2;
/// For a longer wait, the user would rather be told.
const LONGEST_WAIT: u64 = 10;
const SAVE_IT: &str = "or save the report's text to a file and pass that";

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    #[error(
        "`{0}` is not an issue's address, such as https://github.com/OWNER/REPO/issues/123; pass one, {SAVE_IT}"
    )]
    NotAnIssue(String),
    #[error("GitHub has no such issue. Check the address, and for a private repository set GITHUB_TOKEN")]
    NotFound,
    #[error("GitHub's rate limit is used up. Try again {0}, set GITHUB_TOKEN, {SAVE_IT}")]
    RateLimited(String),
    #[error("cannot fetch the issue: {0}. Check the network and GITHUB_TOKEN, {SAVE_IT}")]
    Failed(String),
}

#[derive(Debug, Clone)]
pub struct GitHub {
    api: String,
    token: Option<String>,
}

fn failed(cause: impl std::error::Error) -> FetchError {
    let root = std::iter::successors(Some(&cause as &dyn std::error::Error), |error| error.source()).last();
    FetchError::Failed(root.map(ToString::to_string).unwrap_or_default())
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn read_json(response: Response) -> serde_json::Result<Value> {
    serde_json::from_reader(std::io::BufReader::new(response.take(PAGE_BYTES)))
}

impl GitHub {
    /// `api` answers for github.com, and is the only host that is sent the token.
    pub fn new(api: &str, token: Option<String>) -> Self {
        Self { api: api.trim_end_matches('/').into(), token }
    }

    /// By `GITHUB_API_URL`, and `GITHUB_TOKEN` or `GH_TOKEN`.
    pub fn from_env() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        Self::new(
            &variable("GITHUB_API_URL").unwrap_or("https://api.github.com".into()),
            variable("GITHUB_TOKEN").or(variable("GH_TOKEN")),
        )
    }

    fn endpoint(&self, address: &str) -> Option<Url> {
        let url = Url::parse(address).ok()?;
        let (origin, parts) = (
            url.origin().ascii_serialization(),
            url.path_segments()?.filter(|part| !part.is_empty()).collect::<Vec<_>>(),
        );
        let at = (2..parts.len().saturating_sub(1)).find(|&at| {
            ["issues", "pull", "pulls"].contains(&parts[at]) && parts[at + 1].parse::<u64>().is_ok()
        })?;
        let api = match (url.host_str()?, &parts[..at - 2]) {
            ("github.com" | "www.github.com", []) => self.api.clone(),
            // GitHub Enterprise Server.
            (_, []) => format!("{origin}/api/v3"),
            (_, [prefix @ .., "repos"]) => [&[&*origin], prefix].concat().join("/"),
            _ => return None,
        };
        Url::parse(&format!("{api}/repos/{}/{}/issues/{}", parts[at - 2], parts[at - 1], parts[at + 1])).ok()
    }

    pub fn fetch(&self, address: &str) -> Result<Issue, FetchError> {
        let endpoint = self.endpoint(address).ok_or_else(|| FetchError::NotAnIssue(address.into()))?;
        let client = faultline_envs::client().map_err(failed)?;
        let (first, _) = self.page(&client, &endpoint)?;
        if !first["title"].is_string() {
            return Err(FetchError::Failed("the answer is not an issue".into()));
        }
        let mut issue = Issue::from_json(&first);
        // The issue may have been transferred, and only its own address redirects. Whatever host these
        // name, they are asked of the one that answered.
        let list = |address: &Value, end: &str| {
            let mut url = endpoint.clone();
            url.set_path(&format!("{}{end}", Url::parse(address.as_str()?).ok()?.path()));
            url.set_query(Some("per_page=100"));
            Some(url)
        };
        let comments = list(&first["comments_url"], "").filter(|_| first["comments"] != 0);
        // A pull request also has reviews, and their comments on its lines.
        let reviews = ["/reviews", "/comments"].map(|end| list(&first["pull_request"]["url"], end));
        for mut next in [comments].into_iter().chain(reviews) {
            for _ in 0..PAGES {
                let Some(url) = next.filter(|url| url.origin() == endpoint.origin()) else { break };
                let (posts, link) = self.page(&client, &url)?;
                issue.add(posts.as_array().into_iter().flatten());
                next = link;
            }
        }
        Ok(issue)
    }

    /// A page, and the address of the next.
    fn page(&self, client: &Client, url: &Url) -> Result<(Value, Option<Url>), FetchError> {
        let token = self
            .token
            .as_ref()
            .filter(|_| Url::parse(&self.api).is_ok_and(|api| api.origin() == url.origin()));
        let mut tries = 0;
        let response = loop {
            let request = client.get(url.clone()).header("Accept", "application/vnd.github+json");
            let response = token
                .into_iter()
                .fold(request, |request, token| request.bearer_auth(token))
                .send()
                .map_err(failed)?;
            let wait = header(&response, "retry-after").and_then(|seconds| seconds.parse::<u64>().ok());
            let (status, spent) =
                (response.status(), header(&response, "x-ratelimit-remaining") == Some("0"));
            if status == 200 {
                break response;
            }
            // A secondary limit may show in nothing but the message.
            let message = read_json(response).unwrap_or_default()["message"].to_string().to_lowercase();
            let limited = status == 429
                || (status == 403 && (wait.is_some() || spent || message.contains("rate limit")));
            tries += 1;
            match (status.as_u16(), wait) {
                (404 | 410, _) => return Err(FetchError::NotFound),
                (_, Some(seconds @ ..=LONGEST_WAIT)) if limited && tries <= RETRIES => {
                    std::thread::sleep(Duration::from_secs(seconds))
                }
                (500.., _) if tries <= RETRIES => std::thread::sleep(Duration::from_millis(300)),
                _ if limited => {
                    let unstated = if spent { "within the hour" } else { "in a minute or more" };
                    return Err(FetchError::RateLimited(
                        wait.map_or(unstated.into(), |seconds| format!("in {seconds} s")),
                    ));
                }
                _ => return Err(FetchError::Failed(format!("the server answered {status}"))),
            }
        };
        let link = header(&response, "link")
            .into_iter()
            .flat_map(|links| links.split(','))
            .find(|link| link.contains("rel=\"next\""));
        let next = link.and_then(|link| url.join(link.split(['<', '>']).nth(1)?).ok());
        let page = read_json(response).map_err(|_| FetchError::Failed("the answer is not JSON".into()))?;
        Ok((page, next))
    }
}
