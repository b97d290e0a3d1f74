//! `checkup`, the files that it shares, and the Python module without a runner.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use faultline_program::DType::{self, Bf16, F16, F32};
use faultline_record::{Checkup, Grade, Line};

use crate::support::{Desk, FAULTLINE, Ran, python};

/// Enough for any load on the machine.
const JSON: &str = "--budget 900 --format json";

fn only(ran: &Ran) -> Checkup {
    match serde_json::from_str(&ran.out) {
        Ok(Line::Checkup(checkup)) => *checkup,
        _ => panic!("{ran:?}"),
    }
}

#[track_caller]
fn assert_grade(checkup: &Checkup, dtype: DType, grade: Grade, words: &[&str]) {
    let own = &checkup.dtypes[&dtype];
    assert!(own.grade == grade && words.iter().all(|words| own.reasons.concat().contains(words)), "{own:?}");
}

#[test]
fn candles_half_precision_is_broken_and_its_shared_file_joins_the_tables() {
    let desk = Desk::new();
    fs::create_dir_all(desk.path("results/shared")).unwrap();
    let ran =
        desk.run(&format!("checkup --backend candle:cpu --share results/shared/a.jsonl {JSON}")).exits(1);
    let checkup = only(&ran);
    assert_grade(&checkup, F32, Grade::Ok, &[]);
    for dtype in [F16, Bf16] {
        assert_grade(&checkup, dtype, Grade::Broken, &["softmax is wrong", "known bug narrow-sums"]);
    }
    assert!(
        checkup.advice[0].starts_with("Use f32, and not f16 or bf16") && checkup.memory.unwrap().when_freed()
    );
    assert!(checkup.figures.iter().all(|own| own.dtype != F32 || own.its_per_sec.is_some()));

    let shared = fs::read_to_string(desk.path("results/shared/a.jsonl")).unwrap();
    assert!(ran.err.contains(&shared), "{}", ran.err);
    assert!(!shared.contains(&faultline_meter::machine_name()) && !shared.contains("désk"));
    desk.run("validate results/shared").exits(0);
    assert!(desk.run("report").exits(0).out.contains("ok   broken  broken  self-reported, 1 file"));
    desk.run("check").exits(0);
    desk.run("site --out site").exits(0);
    assert!(fs::read_to_string(desk.path("site/checkups.html")).unwrap().contains("self-reported, 1 file"));

    desk.write("results/shared/b.jsonl", &shared.replace("\"broken\"", "\"caution\""));
    assert!(desk.run("report").exits(0).out.contains("1 caution, 1 broken  self-reported, 2 files"));

    let verdict = r#"{"kind":"verdict","scenario":"a","backend":"torch:cpu","dtype":"f32","verdict":"reproduced","kinship":"original"}"#;
    for (forged, words) in [
        (shared.replace("\"self_reported\":true", "\"self_reported\":false"), "has to be true"),
        (shared.replace("\"driver\":null", "\"driver\":\"<script>\""), "`driver` has markup"),
        (shared.replace("\"driver\":null", "\"driver\":\"/home/ada/x\""), "has a path"),
        (shared.replace("\"driver\":null", "\"code\":\"x\""), "`code` is no field"),
        (shared.replace("\"broken\"", "\"ok\""), "`ok` with a wrong check"),
        (shared.replace("\"broken\"", "\"fine\""), "does not fit the schema"),
        (shared.replace("\"machine\":\"shared\"", "\"machine\":\"mac\""), "the machine `shared`"),
        (format!("{shared}{verdict}\n"), "only the kind `checkup`"),
        (format!("{shared}{}\n", shared.lines().last().unwrap()), "is there twice"),
        (shared.replace("\"driver\":null", "\"driver\":\"www.example.com\""), "a link"),
        (shared.clone() + &" ".repeat(1 << 16), "64 KiB"),
        (String::new(), "from 1 to 8"),
    ] {
        desk.write("forged.jsonl", &forged);
        let refused = desk.run("validate forged.jsonl").exits(2).err;
        assert!(refused.contains(words), "{words}: {refused}");
    }
    symlink("results/shared/a.jsonl", desk.path("link.jsonl")).unwrap();
    assert!(desk.run("validate link.jsonl").exits(2).err.contains("links are not followed"));
    pull_requests_add_plain_valid_files_alone(&shared);
}

fn pull_requests_add_plain_valid_files_alone(shared: &str) {
    let path =
        format!("{}:{}", Path::new(FAULTLINE).parent().unwrap().display(), std::env::var("PATH").unwrap());
    for (change, status) in [
        ("true", 0),
        ("chmod +x results/shared/a.jsonl", 2),
        ("ln -s a.jsonl results/shared/b.jsonl", 2),
        ("touch build.rs", 2),
        ("echo '{}' >results/shared/b.jsonl", 2),
    ] {
        let desk = Desk::new();
        let script = format!(
            "commit() {{ git add -A && git -c user.name=a -c user.email=a@example.org commit -qm a --allow-empty; }}
            git init -q && commit && mkdir -p results/shared && cat >results/shared/a.jsonl && {change} && commit &&
            exec {}/../../.ci/shared-check HEAD~ HEAD",
            env!("CARGO_MANIFEST_DIR")
        );
        let check = duct::cmd!("sh", "-c", script).dir(desk.0.path()).env("PATH", &path).stdin_bytes(shared);
        let ended = check.stdout_null().stderr_null().unchecked().run().unwrap();
        assert_eq!(ended.status.code(), Some(status), "{change}");
    }
}

/// As ComfyUI's folder is, with no other Python that has torch anywhere.
fn in_comfyui(desk: &Desk, fault: &str, args: &str) -> Ran {
    fs::create_dir_all(desk.path("custom_nodes")).unwrap();
    symlink(python().parent().unwrap().parent().unwrap(), desk.path("venv")).unwrap();
    let mut command = desk.planted(fault, args);
    command.current_dir(desk.path("custom_nodes")).env_remove("VIRTUAL_ENV");
    Ran::from(command.output().unwrap())
}

#[test]
fn an_apps_own_torch_is_found_and_a_crash_costs_one_check() {
    let ran = in_comfyui(&Desk::new(), "activation-crashes", &format!("checkup --dtype f32 {JSON}")).exits(1);
    let checkup = only(&ran);
    assert_grade(&checkup, F32, Grade::Broken, &["gelu crashes", "attention is wrong"]);
    assert_eq!(checkup.dtypes[&F32].unchecked, 0);
    let rated =
        Vec::from_iter(checkup.figures.iter().filter(|own| own.its_per_sec.is_some()).map(|own| &own.work));
    assert_eq!(rated, ["matmul"]);
    let advice = checkup.advice.concat();
    assert!(
        advice.contains("In ComfyUI: `--use-split-cross-attention`") && !advice.contains("A1111"),
        "{advice}"
    );
}

#[test]
fn a_hang_and_a_short_budget_end_with_no_pass() {
    let hung = in_comfyui(&Desk::new(), "activation-hangs", "checkup --dtype f32 --budget 8 --format json");
    // A busy machine may not even have found its torch by then.
    assert!(hung.status != 0 && !hung.out.contains("\"grade\":\"ok\""), "{hung:?}");
    let short = only(&Desk::new().run("checkup --backend candle:cpu --budget 0.001 --format json").exits(3));
    assert!(short.dtypes.values().all(|own| own.grade == Grade::NotChecked), "{short:?}");
}

#[test]
fn with_no_torch_it_says_how_to_point_at_one_and_installs_nothing() {
    let desk = Desk::new();
    fs::create_dir(desk.path("bin")).unwrap();
    duct::cmd!("tee", desk.path("bin/python"))
        .stdin_bytes("#!/bin/sh\necho it has no torch >&2\n")
        .stdout_null()
        .run()
        .unwrap();
    fs::set_permissions(desk.path("bin/python"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = desk.command("checkup");
    command.env_clear().env("PATH", desk.path("bin")).env("HOME", desk.0.path());
    let said = Ran::from(command.output().unwrap()).exits(3).err;
    assert!(said.contains("python: it has no torch") && said.contains("--python PATH"), "{said}");
    assert_eq!(fs::read_dir(desk.0.path()).unwrap().count(), 1);
    assert!(desk.run("checkup --share bin/python").exits(2).err.contains("is no shared checkup"));
}

#[test]
fn a_script_case_runs_under_plain_python() {
    let desk = Desk::new();
    let script = "
import faultline, torch
x = torch.linspace(0, 1, 64).to(faultline.device(), faultline.dtype())
assert x.dtype == torch.float16
def ending(work):
    try:
        work()
    except (AssertionError, SystemExit) as error:
        return str(error)
def traced():
    with faultline.trace({}):
        torch.nn.functional.gelu(x)
with faultline.lap():
    assert not ending(lambda: faultline.compare('y', x.exp(), x.double().exp()))
assert 'wrong values in `y`' in ending(lambda: faultline.compare('y', x.exp() * 1.1, x.double().exp()))
assert ending(lambda: faultline.compare('y', x, x)) == '3'
assert ending(lambda: faultline.unsupported('no')) == '77'
assert not ending(traced)
kernels = torch.library.Library('aten', 'IMPL')
kernels.impl('gelu', lambda x, approximate='none': x.relu() if x.dtype == torch.half else x * torch.special.ndtr(x), 'CPU')
assert 'gelu' in ending(traced)
";
    let module = concat!(env!("CARGO_MANIFEST_DIR"), "/../worker-torch/python");
    let plain = duct::cmd!(python(), "-B", "-c", script).dir(desk.0.path()).env("PYTHONPATH", module);
    plain.env("FAULTLINE_PROGRAM", FAULTLINE).env("FAULTLINE_DTYPE", "f16").run().unwrap();
}
