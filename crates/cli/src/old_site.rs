//! A site that release 0.1.0 built, which left no list of its files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use faultline_record::plain_file;
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};

/// The page that it wrote last.
const LAST: &str = "watched.html";
const FOOTER: &str = "<footer>Built ";

fn date(page: &str) -> Option<&str> {
    Some(page.rsplit_once(FOOTER)?.1.split_once(" UTC")?.0)
}

/// The menu has grown since.
fn past_the_menu(page: &str) -> Option<&str> {
    Some(page.split_once("</nav>")?.1)
}

/// The files that nobody has touched since that build. Its last page has to read as the one in
/// `pages` does, and to be as old as its footer says. The others have to be no younger.
pub fn untouched(folder: &Path, pages: &BTreeMap<String, String>) -> Option<Vec<String>> {
    let read = |name: &str| {
        let path = plain_file(folder, name.as_ref()).ok()?;
        Some((
            Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok()?,
            fs::read_to_string(path).ok()?,
        ))
    };
    let ((ended, last), fresh) = (read(LAST)?, pages.get(LAST)?);
    let day = date(&last)?;
    let began = TimeZone::UTC.to_timestamp(day.parse::<DateTime>().ok()?).ok()?;
    let footer = format!("{FOOTER}{day} UTC");
    if ended.duration_since(began) > SignedDuration::from_mins(2)
        || past_the_menu(&last)?
            != past_the_menu(fresh)?.replace(&format!("{FOOTER}{} UTC", date(fresh)?), &footer)
    {
        return None;
    }
    let is_untouched = |name: &String| {
        let is_ours = pages.contains_key(name) || name.trim_start_matches("badges/").starts_with("scenario-");
        let has_our_text = |text: &str| match name.rsplit('.').next() {
            Some("html") => text.contains(&footer),
            Some("svg") => text.contains(r##"height="20" fill="#374151"/>"##),
            _ => pages.contains_key(name),
        };
        is_ours
            && read(name).is_some_and(|(time, text)| (began..=ended).contains(&time) && has_our_text(&text))
    };
    let names = ["", "badges/"].into_iter().flat_map(|part| {
        let entries = fs::read_dir(folder.join(part)).into_iter().flatten().flatten();
        entries.map(move |entry| format!("{part}{}", entry.file_name().to_string_lossy()))
    });
    Some(names.filter(is_untouched).collect())
}
