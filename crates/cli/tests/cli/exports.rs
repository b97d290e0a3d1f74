//! An export is the same bug.

use std::fs;

use crate::support::{Desk, python};

/// The status and the output of a file, run by plain Python in a folder of its own.
pub fn alone(text: &str) -> (i32, String) {
    let desk = Desk::new();
    desk.write("alone.py", text);
    let ran = duct::cmd!(python(), "-I", desk.path("alone.py"))
        .stderr_to_stdout()
        .stdout_capture()
        .unchecked()
        .run()
        .unwrap();
    (ran.status.code().unwrap(), String::from_utf8_lossy(&ran.stdout).into())
}

pub fn exported(desk: &Desk, name: &str) -> String {
    fs::read_to_string(desk.path("out").join(name)).unwrap()
}

#[test]
fn a_script_takes_along_its_helpers_and_fails_by_its_own_signature() {
    let desk = Desk::new();
    desk.write(
        "beside.py",
        "import faultline\ndef work():\n    faultline.measured()\n    raise ValueError('off by 2')\n",
    );
    desk.write("bug.py", "# /// faultline\n# signature = 'off by'\n# ///\nimport beside\nbeside.work()\n");
    desk.run("export bug.py --out out").exits(0);
    let script = exported(&desk, "bug-repro.py");
    let (status, printed) = alone(&script);
    assert!(status == 1 && printed.contains("ValueError: off by 2"), "{printed}");
    assert_eq!(alone(&script.replace("off by 2", "another thing")).0, 3);
    assert_eq!(alone(&script.replace("beside.work()", "")).0, 0);
}

#[test]
fn an_exported_test_or_exit_is_the_bug_only_by_its_signature() {
    let desk = Desk::new();
    let header = "# /// faultline\n# signature = 'off by'\n# ///\n";
    let test = "import unittest\nclass Sum(unittest.TestCase):\n    def test_adds(self):\n        BODY\nunittest.main()\n";
    for (name, code, bug) in
        [("unit", test, "self.fail('off by 2')"), ("exits", "import sys\nBODY\n", "sys.exit('off by 2')")]
    {
        desk.write(&format!("{name}.py"), &(header.to_owned() + &code.replace("BODY", bug)));
        desk.run(&format!("export {name}.py --out out")).exits(0);
        let script = exported(&desk, &format!("{name}-repro.py"));
        let status = |body: &str| alone(&script.replace(bug, body)).0;
        let another = bug.replace("off by 2", "disk full");
        assert_eq!([bug, &another, "import no_such_module", "pass"].map(status), [1, 3, 3, 0], "{name}");
        desk.write("fixed.py", &script.replace(bug, "pass"));
        desk.run("run fixed.py --backend torch:cpu").exits(0);
    }
    let skipped = exported(&desk, "unit-repro.py").replace("self.fail(", "self.skipTest(");
    assert_eq!(alone(&skipped).0, 3);
}

#[test]
fn an_export_that_fails_in_another_way_is_not_vouched_for() {
    let desk = Desk::new();
    desk.write("data.txt", "1");
    desk.write(
        "bug.py",
        "import pathlib\nassert pathlib.Path(__file__).with_name('data.txt').read_text() == '2'\n",
    );
    assert!(desk.run("export bug.py --out out").exits(1).err.contains("does not end as"));
    assert!(exported(&desk, "bug-report.md").contains("Do not send this yet"));
}

#[test]
fn every_claim_that_reproduced_is_exported() {
    let desk = Desk::new();
    let claim =
        |name: &str, code: &str| format!("[[claim]]\nname = '{name}'\ntrigger = {{ code = \"{code}\" }}\n");
    let claims = [
        claim("one", "raise KeyError('first')"),
        claim("fine", "int('1')"),
        claim("two", "raise OSError('second')"),
    ];
    desk.write("bug.toml", &claims.concat());
    desk.run("export bug.toml --out out").exits(0);
    for (file, words) in [("bug-repro.py", "reproduced: one"), ("bug-two-repro.py", "reproduced: two")] {
        let (status, printed) = alone(&exported(&desk, file));
        assert!(status == 1 && printed.contains(words), "{printed}");
    }
    assert!(!desk.path("out/bug-fine-repro.py").exists());
}

#[test]
fn a_summary_stays_a_comment() {
    let desk = Desk::new();
    desk.write(
        "bug.toml",
        "summary = 'coding: utf-7 +AAo-raise SystemExit(9)'\ntrigger = { code = 'assert 1 > 2' }\n",
    );
    desk.run("export bug.toml --out out").exits(0);
    assert_eq!(alone(&exported(&desk, "bug-repro.py")).0, 1);
}
