//! Other people's text and files, and output that has nowhere to go.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Stdio;

use serde_json::json;

use crate::forged::{Forged, objects};
use crate::gate::case_file;
use crate::support::{Desk, FAULTLINE, Ran};

#[track_caller]
fn assert_inert(ran: &Ran) {
    for line in [&ran.out, &ran.err].into_iter().flat_map(|text| text.split(['\n', '\r'])) {
        assert!(!line.trim_start().starts_with("::") && !line.contains("##["), "{line}");
    }
}

#[test]
fn no_line_is_a_command_to_actions() {
    let (desk, text) = (Desk::new(), "::error::planted ##[error]x\n::a\r::b ".repeat(12));
    let mut run = Forged::at(1).case("a", "trigger", "wrong").with("detail", &*text).end();
    run.0[0]["machine"] = "::m ##[m]".into();
    run.0[1..].iter_mut().for_each(|line| line["scenario"] = "::error::planted ##[s]".into());
    run.save(&desk);
    fs::write(desk.path("results/\n::error::planted ##[f].jsonl"), "damaged").unwrap();
    fs::write(desk.path("::error::planted.toml"), format!("summary = {}\n{}", json!(text), case_file(4096)))
        .unwrap();
    let formats = ["table", "markdown", "json", "junit", "csv"]
        .map(|format| format!("report --details --format {format}"));
    let others =
        ["check", "check --format md", "check --format json", "compare latest latest", "site --out site"];
    let own = ["list", "run", "run --format json"].map(|command| format!("{command} ::error::planted.toml"));
    for args in formats.iter().chain(&own).map(String::as_str).chain(others) {
        let ran = desk.run(args);
        assert!((ran.out.clone() + &ran.err).contains("planted"), "{args}: {ran:?}");
        assert_inert(&ran);
    }
    let printed = objects(&desk.run("report --format json"));
    assert!(printed.iter().any(|line| line["detail"] == text));
    assert_inert(&Ran::from(desk.command("run --dtype").arg(&text).output().unwrap()).exits(2));
    let watched = desk.command("watch --name").args([&text, "--", "true"]).output();
    assert_inert(&Ran::from(watched.unwrap()).exits(0));
}

#[test]
fn only_plain_files_of_a_stated_size_are_read_and_the_rest_is_said() {
    type Plant = fn(&Desk, &str);
    let cases: [(&str, Plant, &str); 7] = [
        ("a.jsonl", |desk, at| symlink("/dev/zero", desk.path(at)).unwrap(), "links are not followed"),
        ("a.jsonl", |desk, at| symlink("m/run-1.jsonl", desk.path(at)).unwrap(), "links are not followed"),
        ("loop", |desk, at| symlink(".", desk.path(at)).unwrap(), "links are not followed"),
        ("a.jsonl", |desk, at| _ = duct::cmd!("mkfifo", desk.path(at)).run().unwrap(), "not a plain file"),
        (
            "a.jsonl",
            |desk, at| File::create(desk.path(at)).unwrap().set_len(65 << 20).unwrap(),
            "limit of 64 MiB",
        ),
        (
            "a.jsonl",
            |desk, at| File::create(desk.path(at)).unwrap().set_len(2 << 30).unwrap(),
            "limit of 1 GiB",
        ),
        ("1/2/3/4/5/6/7/8", |desk, at| fs::create_dir_all(desk.path(at)).unwrap(), "limit of 8 folders"),
    ];
    for (name, plant, why) in cases {
        let desk = Desk::new();
        Forged::at(1).triggers("pass", "").save(&desk);
        plant(&desk, &format!("results/{name}"));
        for (args, status) in [("report", 0), ("compare m m", 0), ("site --out site", 0), ("check", 3)] {
            let said = desk.run(args).exits(status).err;
            assert!(said.contains(name) && said.contains(why), "{args}: {said}");
        }
    }
}

#[test]
fn acceptances_and_pictures_are_plain_files_too() {
    let desk = Desk::new();
    let pictures = ["link.png", "through/secret.png", "../../secret.png", "pipe.png"];
    let attachments = pictures.map(|file| json!({"name": "picture", "file": file})).to_vec();
    Forged::at(1).case("a", "trigger", "wrong").with("attachments", attachments).end().save(&desk);
    fs::write(desk.path("secret.png"), b"\x89PNG").unwrap();
    for (link, to) in [("m/link.png", "secret.png"), ("m/through", ""), ("accepted.txt", "secret.png")] {
        symlink(desk.path(to), desk.path("results").join(link)).unwrap();
    }
    duct::cmd!("mkfifo", desk.path("results/m/pipe.png")).run().unwrap();
    let said = desk.run("site --out site").exits(0).err;
    assert!(pictures.iter().chain(&["accepted.txt"]).all(|name| said.contains(name)), "{said}");
    assert!(!fs::read_to_string(desk.path("site/scenario-s.html")).unwrap().contains("image/png"));
    assert!(desk.run("check --accept all").exits(2).err.contains("links are not followed"));
    assert_eq!(fs::read(desk.path("secret.png")).unwrap(), b"\x89PNG");
}

#[test]
fn a_write_that_fails_is_an_error_and_a_reader_that_left_is_none() {
    let desk = Desk::new();
    Forged::at(1).triggers("pass", "").save(&desk);
    fs::write(desk.path("bug.toml"), case_file(8)).unwrap();
    for args in [
        "report --format junit",
        "check",
        "compare m m",
        "list",
        "schema",
        "completions bash",
        "--help",
        "--version",
        "run bug.toml --format json",
        "watch --format json -- true",
        "watch -- echo relayed",
    ] {
        let with = |out: Stdio| Ran::from(desk.command(args).stdout(out).output().unwrap());
        let said = with(File::create("/dev/full").unwrap().into()).exits(2).err;
        assert_eq!(said.matches("No space left on device").count(), 1, "{args}: {said}");
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert!(!with(writer.into()).exits(0).err.contains("error"), "{args}");
    }
    let read_only = desk.command("report").stdout(File::open("/dev/null").unwrap()).output().unwrap();
    assert!(Ran::from(read_only).exits(2).err.contains("standard output"));
    let verdict_lost = desk.command("watch -- true").stderr(File::create("/dev/full").unwrap()).status();
    assert_eq!(verdict_lost.unwrap().code(), Some(2));

    // The run's line fits in the file, and the verdict with its long name does not.
    let script = "trap '' XFSZ; ulimit -f 16; exec \"$0\" watch --results kept --name \"$1\" -- true";
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", script, FAULTLINE, &"n".repeat(20_000)]).current_dir(desk.0.path());
    assert!(Ran::from(limited.output().unwrap()).exits(2).err.contains("cannot write results to kept"));
}
