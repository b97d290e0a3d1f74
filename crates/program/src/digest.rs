use sha2::{Digest, Sha256};

/// A short, stable name for some bytes.
pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
