use faultline_record::Bytes;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Vendor {
    Amd,
    Apple,
    Intel,
    Nvidia,
    Other,
}

impl Vendor {
    pub fn from_pci_id(id: u32) -> Self {
        match id {
            0x1002 => Self::Amd,
            0x106b => Self::Apple,
            0x8086 => Self::Intel,
            0x10de => Self::Nvidia,
            _ => Self::Other,
        }
    }
}

/// A GPU that the OS lists, whether or not a framework can use it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gpu {
    pub vendor: Vendor,
    pub name: Option<String>,
    /// As in `0000:03:00.0`.
    pub pci: Option<String>,
    pub driver: Option<String>,
    /// Its dedicated memory, and for AMD's APUs on Linux the system memory that they may use too.
    pub capacity: Option<Bytes>,
}

impl Gpu {
    pub fn new(vendor: Vendor) -> Self {
        Self { vendor, name: None, pci: None, driver: None, capacity: None }
    }

    /// Whether this is the device that a framework knows by this name or address.
    pub fn is(&self, name: &str, pci: Option<&str>) -> bool {
        match (&self.pci, pci) {
            (Some(own), Some(pci)) => own.eq_ignore_ascii_case(pci),
            _ => self.name.as_deref().is_some_and(|own| own.trim() == name.trim()),
        }
    }
}
