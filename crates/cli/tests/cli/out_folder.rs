//! `site` and `export` replace only what they wrote and nobody changed.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::forged::Forged;
use crate::gate::case_file;
use crate::support::Desk;

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let of = |path: PathBuf| {
        if path.is_dir() {
            contents(&path)
        } else {
            [(path.clone(), fs::read(path).unwrap_or_default())].into()
        }
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| of(entry.unwrap().path())).collect()
}

#[track_caller]
fn assert_refused(desk: &Desk, args: &str, words: &[&str]) {
    let before = contents(desk.0.path());
    let said = desk.run(args).exits(2).err;
    assert!(words.iter().all(|word| said.contains(word)), "{said}");
    assert!(contents(desk.0.path()) == before, "{args} wrote something");
}

/// With a page for the scenario `s`, whose results then give way to those of `t`.
fn outdated_site() -> Desk {
    let (desk, mut run) = (Desk::new(), Forged::at(1).triggers("pass", ""));
    run.save(&desk);
    desk.run("site --out site").exits(0);
    run.0[1..].iter_mut().for_each(|line| line["scenario"] = "t".into());
    run.save(&desk);
    desk
}

#[test]
fn a_site_replaces_and_deletes_its_own_pages_and_no_others() {
    let desk = outdated_site();
    fs::write(desk.path("site/scenario-mine.html"), "mine").unwrap();
    fs::write(desk.path("kept"), "mine").unwrap();
    let list = fs::read_to_string(desk.path("site/.faultline-site")).unwrap();
    fs::write(
        desk.path("site/.faultline-site"),
        format!("{list}{} ../kept\n", faultline_program::digest(b"mine")),
    )
    .unwrap();
    desk.run("site --out site").exits(0);
    let left = [
        "site/scenario-mine.html",
        "kept",
        "site/scenario-t.html",
        "site/scenario-s.html",
        "site/badges/scenario-s.svg",
    ];
    assert_eq!(left.map(|name| desk.path(name).exists()), [true, true, true, false, false]);

    for page in
        ["index.html", "scenario-s.html", "scenario-t.html", "badges/faultline.svg", ".faultline-site"]
    {
        let (desk, page) = (outdated_site(), format!("site/{page}"));
        fs::write(desk.path(&page), "by hand").unwrap();
        assert_refused(&desk, "site --out site", &[&page, "--force"]);
        desk.run("site --out site --force").exits(0);
        assert_ne!(fs::read(desk.path(&page)).unwrap_or_default(), b"by hand");
        assert!(fs::read_to_string(desk.path("site/.faultline-site")).unwrap().contains(" backends.html"));
        desk.run("site --out site").exits(0);
    }
}

#[test]
fn nothing_is_written_through_a_link() {
    for (link, to) in [
        ("index.html", "theirs/page"),
        ("style.css", "theirs/absent"),
        ("badges", "theirs"),
        (".faultline-site", "theirs/page"),
    ] {
        let desk = Desk::new();
        Forged::at(1).triggers("pass", "").save(&desk);
        ["site", "theirs"].into_iter().for_each(|folder| fs::create_dir(desk.path(folder)).unwrap());
        fs::write(desk.path("theirs/page"), "theirs").unwrap();
        symlink(desk.path(to), desk.path("site").join(link)).unwrap();
        assert_refused(&desk, "site --out site", &[link, "--force"]);
        desk.run("site --out site --force").exits(0);
        assert_eq!(contents(&desk.path("theirs")), [(desk.path("theirs/page"), b"theirs".into())].into());
    }
}

fn write_as_the_first_release_did(desk: &Desk) {
    let built = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M UTC");
    let page = format!(
        "<nav></nav>\n<main>\n<p>No program has been recorded. <code>faultline watch</code> adds one.</p>\n</main>\n\
        <footer>Built {built}. What is fresh or stale is so as of then.</footer>\n</body>\n</html>"
    );
    fs::create_dir_all(desk.path("site/badges")).unwrap();
    desk.write("site/badges/faultline.svg", r##"<rect height="20" fill="#374151"/>"##);
    for name in ["index.html", "scenario-gone.html", "style.css", "watched.html"] {
        desk.write(&format!("site/{name}"), &page);
    }
}

#[test]
fn a_site_without_a_list_is_rebuilt_only_where_it_is_untouched() {
    for edited in ["", "index.html", "watched.html", "badges/faultline.svg"] {
        let desk = Desk::new();
        Forged::at(1).triggers("pass", "").save(&desk);
        write_as_the_first_release_did(&desk);
        if edited.is_empty() {
            desk.run("site --out site").exits(0);
            assert!(!desk.path("site/scenario-gone.html").exists());
        } else {
            std::thread::sleep(std::time::Duration::from_millis(30));
            let page = desk.path("site").join(edited);
            fs::write(&page, fs::read_to_string(&page).unwrap() + "<!-- mine -->").unwrap();
            assert_refused(&desk, "site --out site", &["--force"]);
        }
    }
}

#[test]
fn an_export_replaces_its_own_files_and_never_its_input() {
    let desk = Desk::new();
    fs::write(desk.path("bug.toml"), case_file(4096)).unwrap();
    (0..2).for_each(|_| _ = desk.run("export bug.toml").exits(0));
    fs::write(desk.path("bug-report.md"), "my notes").unwrap();
    assert_refused(&desk, "export bug.toml", &["bug-report.md was changed", "--force"]);
    desk.run("export bug.toml --force").exits(0);
    assert!(fs::read_to_string(desk.path("bug-report.md")).unwrap().contains("reproduced"));

    // A backend that is missing has its files written untried, so this needs no torch.
    let absent = if cfg!(target_os = "macos") { "torch:directml" } else { "torch:mps" };
    let script =
        format!("# /// faultline\n# name = 'bug'\n# backends = ['{absent}']\n# ///\nraise ValueError\n");
    fs::write(desk.path("bug-repro.py"), script).unwrap();
    for flags in ["", "--force", "--force --out ./"] {
        assert_refused(
            &desk,
            &format!("export bug-repro.py {flags}"),
            &["bug-repro.py is this command's own input"],
        );
    }
}
