use faultline_adapters::Adapter;
use faultline_envs::{Overlay, Python};
use faultline_record::Device;

/// A backend that starts, on one device.
#[derive(Debug, Clone)]
pub struct Target {
    pub device: Device,
    pub(crate) adapter: &'static dyn Adapter,
    /// Which GPU, where a worker offers several.
    pub(crate) gpu: Option<String>,
    /// Where its worker is a Python program.
    pub(crate) python: Option<Python>,
    /// The first hides the later ones.
    pub(crate) overlays: Vec<Overlay>,
    /// How many of the first `overlays` a search of releases has put there.
    pub(crate) chosen: usize,
    /// The Python packages whose versions go into its results.
    pub(crate) packages: Vec<String>,
    /// What its fork server imports besides the framework.
    pub(crate) preload: Vec<String>,
    /// Its packages are the newest even if its torch is old.
    pub(crate) newest_packages: bool,
    /// The user's own code, which hides all else.
    pub(crate) own: crate::own_code::Installed,
}

impl Target {
    /// With modules that its workers would each take long to import.
    #[doc(hidden)]
    #[must_use]
    pub fn preloading(self, modules: &[&str]) -> Self {
        Self { preload: modules.iter().map(|&name| name.into()).collect(), ..self }
    }

    /// For a search of torch's releases, in which nothing else may change with torch.
    #[must_use]
    pub fn with_newest_packages(self) -> Self {
        Self { newest_packages: true, ..self }
    }
}
