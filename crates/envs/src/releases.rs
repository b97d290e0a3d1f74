//! A package's releases, from the index that uv is set to (PEP 691 and 700).

use std::collections::BTreeMap;

use faultline_record::UnknownName;
use jiff::Timestamp;
use pep440_rs::Version;
use serde::{Deserialize, Serialize};

use crate::{EnvError, Envs, Pin, uv};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Release {
    pub version: Version,
    /// When its first file arrived, if the index says.
    pub uploaded: Option<Timestamp>,
    /// Every file of it was withdrawn.
    pub yanked: bool,
}

#[derive(Deserialize)]
struct Page {
    files: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct File {
    filename: String,
    upload_time: Option<Timestamp>,
    /// `false`, `true`, or a reason.
    #[serde(default)]
    yanked: serde_json::Value,
}

fn version(filename: &str) -> Option<Version> {
    match filename.strip_suffix(".whl") {
        Some(wheel) => wheel.split('-').nth(1)?.parse().ok(),
        None => filename
            .strip_suffix(".tar.gz")
            .or(filename.strip_suffix(".zip"))?
            .rsplit('-')
            .next()?
            .parse()
            .ok(),
    }
}

fn parse(page: &str) -> serde_json::Result<Vec<Release>> {
    let mut releases = BTreeMap::new();
    for file in serde_json::from_str::<Page>(page)?.files {
        let Some(version) = version(&file.filename) else { continue };
        let release =
            releases.entry(version.clone()).or_insert(Release { version, uploaded: None, yanked: true });
        release.uploaded = release.uploaded.into_iter().chain(file.upload_time).min();
        release.yanked &= file.yanked.is_string() || file.yanked == true;
    }
    Ok(releases.into_values().collect())
}

/// The releases on either side of where `wanted` would be.
fn nearest(releases: &[Release], wanted: &Version) -> Vec<String> {
    let stable: Vec<&Release> =
        releases.iter().filter(|release| !release.yanked && release.version.is_stable()).collect();
    let usable = if stable.is_empty() { releases.iter().collect() } else { stable };
    let at = usable.partition_point(|release| release.version < *wanted);
    usable[at.saturating_sub(2)..usable.len().min(at + 2)]
        .iter()
        .map(|release| release.version.to_string())
        .collect()
}

impl Envs {
    /// Oldest first.
    pub fn releases(&self, package: &str) -> Result<Vec<Release>, EnvError> {
        self.listed(package, |_| true)
    }

    /// Fails with the nearest releases if the index has none of this version.
    pub fn check(&self, pin: &Pin) -> Result<(), EnvError> {
        // Builds with a local tag, such as `+cpu`, live on other indexes.
        let wanted = pin.version.clone().without_local();
        let has = |releases: &[Release]| {
            releases.iter().any(|release| release.version.clone().without_local() == wanted)
        };
        let releases = self.listed(&pin.package, has)?;
        if has(&releases) {
            return Ok(());
        }
        Err(UnknownName {
            what: format!("{} release", pin.package),
            name: pin.version.to_string(),
            nearest: nearest(&releases, &wanted),
        }
        .into())
    }

    fn listed(&self, package: &str, suits: impl Fn(&[Release]) -> bool) -> Result<Vec<Release>, EnvError> {
        let read = |answer: &str| serde_json::from_str::<Vec<Release>>(answer).ok();
        let ask =
            || Ok(serde_json::to_string(&self.fetch(package)?).expect("a release has only string keys"));
        let answer = self.remembered(
            &["releases", package],
            |answer| read(answer).is_some_and(|releases| suits(&releases)),
            ask,
        )?;
        Ok(read(&answer).unwrap_or_default())
    }

    fn fetch(&self, package: &str) -> Result<Vec<Release>, EnvError> {
        let failed = |why: String| EnvError::Index { package: package.into(), why };
        let settings =
            uv::run(&self.uv(["pip", "compile", "-", "--quiet", "--no-header", "--emit-index-url"])?, "")
                .map_err(failed)?;
        // As uv does: the extra indexes come first, and the first that has the package is the one.
        let indexes = ["--extra-index-url ", "--index-url "]
            .into_iter()
            .flat_map(|flag| settings.lines.iter().filter_map(move |line| line.strip_prefix(flag)));
        let http = |cause: reqwest::Error| failed(cause.without_url().to_string());
        let client = crate::client().map_err(http)?;
        for index in indexes {
            let request = client.get(format!("{}/{package}/", index.trim_end_matches('/')));
            let response =
                request.header("Accept", "application/vnd.pypi.simple.v1+json").send().map_err(http)?;
            if response.status() != reqwest::StatusCode::NOT_FOUND {
                let page = response.error_for_status().and_then(|response| response.text()).map_err(http)?;
                return parse(&page).map_err(|_| failed("the index does not answer in JSON".into()));
            }
        }
        Err(EnvError::NoPackage(package.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_become_releases_in_version_order() {
        let page = r#"{"files": [
            {"filename": "a_b-0.10.0-py3-none-any.whl", "upload-time": "2024-03-02T00:00:00.5Z", "yanked": false},
            {"filename": "a-b-0.10.0.tar.gz", "upload-time": "2024-03-01T00:00:00Z", "yanked": "a bad file"},
            {"filename": "a_b-0.9.1-py3-none-any.whl", "yanked": "broken"},
            {"filename": "a_b-0.9.0-py3-none-any.whl"},
            {"filename": "a_b-0.11.0rc1-py3-none-any.whl"},
            {"filename": "a_b.exe"}]}"#;
        let releases = parse(page).unwrap();
        let listed: Vec<String> =
            releases.iter().map(|release| format!("{} {}", release.version, release.yanked)).collect();
        assert_eq!(listed, ["0.9.0 false", "0.9.1 true", "0.10.0 false", "0.11.0rc1 false"]);
        assert_eq!(releases[2].uploaded, "2024-03-01T00:00:00Z".parse().ok());
        assert_eq!(nearest(&releases, &"0.9.7".parse().unwrap()), ["0.9.0", "0.10.0"]);
    }
}
