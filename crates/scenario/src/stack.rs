use faultline_record::{Backend, Device, Framework};
use pep440_rs::{Version, VersionSpecifiers};
use regex_lite::Regex;

/// A set of backends, devices and versions. What it does not name, it does not limit.
#[derive(Debug, Clone, Default)]
pub struct Stack {
    backends: Vec<Backend>,
    /// Those of which it has every device, whoever brings it.
    frameworks: Vec<Framework>,
    device: Option<Regex>,
    host: Option<String>,
    packages: Vec<(String, VersionSpecifiers)>,
}

const NO_HOST: &str = "no host";

/// As in `x86_64-linux-gnu` or `aarch64-macos`.
fn this_host() -> String {
    let libc = if cfg!(all(target_os = "linux", target_env = "gnu")) { "-gnu" } else { "" };
    format!("{}-{}{libc}", std::env::consts::ARCH, std::env::consts::OS)
}

impl Stack {
    pub fn on(backends: &[Backend]) -> Self {
        Self { backends: backends.into(), ..Self::default() }
    }

    pub fn of(framework: Framework) -> Self {
        let own = Backend::ALL.iter().copied().filter(|backend| backend.framework() == framework);
        Self::on(&own.collect::<Vec<_>>()).or_any_of([framework])
    }

    /// With every device of these frameworks too, such as those that plug-ins bring.
    #[must_use]
    pub fn or_any_of(mut self, frameworks: impl IntoIterator<Item = Framework>) -> Self {
        self.frameworks.extend(frameworks);
        self
    }

    /// The set that has no device.
    pub fn nothing() -> Self {
        Self::default().host(NO_HOST)
    }

    pub fn torch() -> Self {
        Self::of(Framework::Torch)
    }

    /// Devices whose name has a match of `pattern`, in any letter case.
    pub fn try_device(self, pattern: &str) -> Result<Self, String> {
        let device = Regex::new(&format!("(?i){pattern}"))
            .map_err(|why| format!("`{pattern}` is not a regular expression: {why}"))?;
        Ok(Self { device: Some(device), ..self })
    }

    /// # Panics
    /// If `pattern` is not a regular expression.
    #[must_use]
    pub fn device(self, pattern: &str) -> Self {
        self.try_device(pattern).expect("a valid pattern")
    }

    /// Hosts whose name, such as `x86_64-linux-gnu`, contains `part`.
    #[must_use]
    pub fn host(self, part: &str) -> Self {
        Self { host: Some(part.into()), ..self }
    }

    /// With `package` installed, in a range such as `>=0.27,<0.32`.
    pub fn try_with(mut self, package: &str, range: &str) -> Result<Self, String> {
        let range = range
            .parse()
            .map_err(|_| format!("`{range}` is not a range of versions, such as \">=2.1,<2.4\""))?;
        self.packages.push((package.into(), range));
        Ok(self)
    }

    /// # Panics
    /// If `range` is not a range of versions.
    #[must_use]
    pub fn with(self, package: &str, range: &str) -> Self {
        self.try_with(package, range).expect("a valid range")
    }

    pub fn has_backend(&self, backend: Backend) -> bool {
        (self.backends.is_empty() && self.frameworks.is_empty())
            || self.backends.contains(&backend)
            || self.frameworks.contains(&backend.framework())
    }

    /// Those that it names, or empty for any.
    pub fn backends(&self) -> &[Backend] {
        &self.backends
    }

    /// Whether it depends on this package's version.
    pub fn names(&self, package: &str) -> bool {
        self.packages.iter().any(|(own, _)| own == package)
    }

    /// Each package that it names, with its range of versions.
    pub fn packages(&self) -> &[(String, VersionSpecifiers)] {
        &self.packages
    }

    /// The part of a host's name that it asks for.
    pub fn host_part(&self) -> Option<&str> {
        self.host.as_deref()
    }

    pub fn is_nothing(&self) -> bool {
        self.host_part() == Some(NO_HOST)
    }

    /// Whether a device of this name is one of the set, on some host and with some versions.
    pub fn has_device(&self, backend: Backend, name: &str) -> bool {
        !self.is_nothing()
            && self.has_backend(backend)
            && self.device.as_ref().is_none_or(|pattern| pattern.is_match(name))
    }

    /// Whether this host's `device` is one of the set.
    pub fn contains(&self, device: &Device) -> bool {
        let installed = |(package, range): &(String, VersionSpecifiers)| {
            let version = device.packages.get(package).and_then(|version| version.parse::<Version>().ok());
            version.is_some_and(|version| range.contains(&version.without_local()))
        };
        self.has_device(device.backend, &device.name)
            && self.host.as_ref().is_none_or(|part| this_host().contains(part))
            && self.packages.iter().all(installed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_limit_has_to_hold() {
        let stack = Stack::on(&[Backend::TorchXpu]).device(r"arc.*a\d{3}").with("ipex", "<=2.1.10");
        let contains = |backend, name: &str, version: Option<&str>| {
            let mut device = Device::new(backend, name.into());
            device.packages.extend(version.map(|version| ("ipex".into(), version.into())));
            stack.contains(&device)
        };
        assert!(contains(Backend::TorchXpu, "Intel(R) Arc(TM) A770 Graphics", Some("2.1.10+xpu")));
        assert!(!contains(Backend::TorchXpu, "Intel(R) Arc(TM) A770 Graphics", Some("2.1.20+xpu")));
        assert!(!contains(Backend::TorchXpu, "Intel(R) Arc(TM) A770 Graphics", None));
        assert!(!contains(Backend::TorchXpu, "Intel(R) Arc(TM) B580 Graphics", Some("2.1.10")));
        assert!(!contains(Backend::WgpuVulkan, "Intel(R) Arc(TM) A770 Graphics", Some("2.1.10")));
    }
}
