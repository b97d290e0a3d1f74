use std::fs;

use serde_json::Value;

use crate::stored::{be_hostile, record, scale};
use crate::support::{Desk, python_folder};

/// A site with a step in its history, and a machine whose every name is hostile. Returns its pages.
fn build(desk: &Desk) -> Vec<String> {
    (1..=20).for_each(|day| {
        _ = record(desk, "m", day, |line| scale(line, "its_per_sec", if day < 17 { 1.0 } else { 0.7 }, day))
    });
    record(desk, "evil", 1, be_hostile);
    desk.run("site --out site --stale-after 1000000").exits(0);
    let names =
        fs::read_dir(desk.path("site")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".html")).collect()
}

#[test]
fn every_link_is_to_a_file_of_the_site_and_nothing_is_fetched() {
    let desk = Desk::new();
    let read =
        |name: &str| fs::read_to_string(desk.path("site").join(name)).unwrap_or_else(|_| panic!("no {name}"));
    let pages = build(&desk);
    for page in pages.iter().map(|page| read(page)) {
        assert!(!page.contains("<script") && !page.contains("src=\"http"));
        let links = ["href=\"", "src=\""]
            .into_iter()
            .flat_map(|attribute| page.split(attribute).skip(1))
            .map(|rest| rest.split('"').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https:") && !link.starts_with("data:")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            assert!(anchor.is_empty() | read(file).contains(&format!("id=\"{anchor}\"")), "{link}");
        }
    }
    assert!(
        read("index.html").contains("class=\"kind slower\"")
            && read("scenario-half-precision-ops.html").contains("-30%</text>")
    );
    // The sample's two bands, each with right rows on either side.
    let shades: Vec<String> = read("scenario-attention-1024.html")
        .split("<rect class=\"")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap().into())
        .collect();
    assert_eq!(
        shades.iter().map(|shade| shade == "right").collect::<Vec<_>>(),
        [true, false, true, false, true]
    );
    assert!(
        read("scenario-second-model-oom.html").contains("memory over time")
            && read("backends.html").contains("width: 100")
    );
}

#[test]
#[ignore = "needs Chromium; .ci/run includes it"]
fn every_page_fits_a_phone_in_chromium() {
    let desk = Desk::new();
    let pages = build(&desk);
    fs::copy(python_folder("../phone.html"), desk.path("site/phone.html")).unwrap();
    let address = format!("file://{}#{}", desk.path("site/phone.html").display(), pages.join(","));
    let profile = format!("--user-data-dir={}", desk.path("profile").display());
    let flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files",
        "--virtual-time-budget=20000",
        "--dump-dom",
        &profile,
        &address,
    ];
    let dom = ["chromium", "google-chrome"]
        .iter()
        .find_map(|browser| duct::cmd(*browser, flags).stderr_null().read().ok())
        .expect("Chromium");
    let seen: Vec<Value> =
        serde_json::from_str(dom.split("<pre>").nth(1).unwrap().split("</pre>").next().unwrap()).unwrap();
    assert_eq!(seen.len(), pages.len());
    for page in seen {
        assert!(
            page["overflow"] == 0
                && page["scripts"] == 0
                && page["brokenImages"] == 0
                && page["styled"] == true,
            "{page}"
        );
    }
}
