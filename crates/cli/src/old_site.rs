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

/// Whether that release would have ended the page so, with or without programs to show.
fn is_whole(page: &str, footer: &str) -> bool {
    let end =
        format!("\n</main>\n{footer}. What is fresh or stale is so as of then.</footer>\n</body>\n</html>");
    page.strip_suffix(&end)
        .is_some_and(|rest| rest.ends_with("</section>\n") || rest.ends_with("adds one.</p>"))
}

/// The files that nobody has touched since that build. Its last page has to be whole, and as old
/// as its footer says. The others have to be no younger.
pub fn untouched(folder: &Path, pages: &BTreeMap<String, String>) -> Option<Vec<String>> {
    let read = |name: &str| {
        let path = plain_file(folder, name.as_ref()).ok()?;
        Some((
            Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok()?,
            fs::read_to_string(path).ok()?,
        ))
    };
    let (ended, last) = read(LAST)?;
    let day = date(&last)?;
    let began = TimeZone::UTC.to_timestamp(day.parse::<DateTime>().ok()?).ok()?;
    let footer = format!("{FOOTER}{day} UTC");
    if ended.duration_since(began) > SignedDuration::from_mins(2) || !is_whole(&last, &footer) {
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
