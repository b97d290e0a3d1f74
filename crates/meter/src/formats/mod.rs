//! One parser for each format in which a system states memory.

pub mod drm_cards;
pub mod fdinfo;
pub mod kfd;
pub mod pdh;
pub mod status;

use faultline_record::Bytes;

/// A number with an optional binary unit, as `/proc` writes sizes.
fn size(text: &str) -> Option<Bytes> {
    let mut words = text.split_whitespace();
    let number: u64 = words.next()?.parse().ok()?;
    let unit = match words.next() {
        None => 1,
        Some("kB" | "KiB") => 1 << 10,
        Some("MiB") => 1 << 20,
        Some("GiB") => 1 << 30,
        Some(_) => return None,
    };
    number.checked_mul(unit).map(Bytes)
}

fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).map(str::trim)
}
