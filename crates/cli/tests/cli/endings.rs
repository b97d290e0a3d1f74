//! How a script ends, and what that is taken to show.

use faultline_record::{Outcome, Precision};

use crate::support::Answer::*;
use crate::support::Desk;

#[test]
fn a_failure_that_never_reaches_the_exit_status_fails_the_script() {
    let work = "def work():\n    assert 1 == 2, 'off'\n";
    let pool = format!(
        "from concurrent.futures import ThreadPoolExecutor\n{work}with ThreadPoolExecutor() as pool:\n"
    );
    let tasks = format!(
        "from multiprocessing.pool import ThreadPool\n{work}pool = ThreadPool(1)\ntask = pool.apply_async(work)\ntask.wait()\n"
    );
    Desk::new().answers(
        &[("PYTHONOPTIMIZE", "1")],
        &[
            ("assert 1 == 2, 'off'", Fails, "off"),
            (&format!("import threading\n{work}threading.Thread(target=work).start()"), Fails, "off"),
            (&format!("import threading\n{work}threading.Timer(0.2, work).start()"), Fails, "off"),
            (&format!("{pool}    pool.submit(work)"), Fails, "off"),
            (&format!("{pool}    assert pool.submit(work).exception()"), Passes, ""),
            (&tasks, Fails, "off"),
            (&format!("{tasks}assert not task.successful()"), Passes, ""),
            ("__doc__ = '>>> 1 + 1\\n3'\nimport doctest\ndoctest.testmod()", Fails, "instead of 3"),
            (&format!("import atexit\n{work}atexit.register(work)\nassert atexit"), Fails, "off"),
            (
                &format!("import asyncio\nasync {work}async def main():\n    asyncio.create_task(work())\n    await asyncio.sleep(0)\nasyncio.run(main())"),
                Fails,
                "off",
            ),
        ],
    );
}

#[test]
fn a_test_is_run_or_the_script_is_not_checked() {
    let case = |base: &str, test: &str| format!("import unittest\nclass Sum(unittest.{base}):\n    {test}\n");
    let (bad, good) =
        ("def test_adds(self): self.assertEqual(2, 3)", "def test_adds(self): self.assertEqual(2, 2)");
    let with_main = |test: &str| case("TestCase", test) + "unittest.main()";
    Desk::new().answers(
        &[],
        &[
            (&case("TestCase", bad), NotChecked, "`Sum.test_adds` never ran"),
            (&with_main(bad), Fails, "2 != 3"),
            (&with_main(good), Passes, ""),
            (&(case("TestCase", bad) + "unittest.main(exit=False)"), Fails, "2 != 3"),
            (&with_main("def test_adds(self): self.skipTest('no card')"), NotChecked, "no card"),
            (&with_main(&format!("async {bad}")), NotChecked, "never ran"),
            (
                &(case("IsolatedAsyncioTestCase", &format!("async {bad}")) + "unittest.main()"),
                Fails,
                "2 != 3",
            ),
            ("class TestSum:\n    def test_adds(self):\n        assert False", NotChecked, "never ran"),
            ("async def test_adds():\n    assert False\ntest_adds()", NotChecked, "never ran"),
            ("def test_adds():\n    assert False\n    yield\ntest_adds()", NotChecked, "never ran"),
            ("def main():\n    assert False", NotChecked, "`main` never ran"),
        ],
    );
}

#[test]
fn a_pass_needs_the_work_to_have_ended() {
    let guarded = |skips: &str| {
        format!("def main():\n    if {skips}:\n        print('no GPU')\n        return\n    int('1')\nmain()")
    };
    let child = "import multiprocessing\nchild = multiprocessing.Process(target=int, args=['a'])\nchild.start()\nchild.join()\n";
    let daemon = |then: &str| {
        format!(
            "import threading, time\nbegun = threading.Event()\ndef work():\n    begun.set()\n    time.sleep(60)\n    {then}\n\
             threading.Thread(target=work, daemon=True).start()\nassert begun.wait()"
        )
    };
    Desk::new().answers(
        &[],
        &[
            (
                "import sys\nif sys.platform:\n    sys.exit(0)\nassert len('a') == 2",
                NotChecked,
                "exited with 0 at line 3",
            ),
            ("import os\nos._exit(0)\nassert len('a') == 2", NotChecked, "os._exit"),
            ("import sys\nif not sys.platform:\n    assert len('a') == 2", NotChecked, "none of its checks"),
            ("import sys\nassert len('a') == 1\nsys.exit(0)", Passes, "it ran to its end"),
            ("import sys\nif len('a') == 1:\n    sys.exit(0)\nprint('bug')\nsys.exit(1)", Passes, ""),
            (&daemon("assert len('a') == 2"), NotChecked, "still in `work`"),
            (&daemon("print('a monitor')"), Passes, ""),
            ("async def work():\n    int('a')\nwork()", NotChecked, "nothing awaited"),
            (&guarded("True"), NotChecked, "at a guard"),
            (&guarded("False"), Passes, ""),
            (child, NotChecked, "`exitcode`"),
            (&format!("{child}assert child.exitcode == 1"), Passes, ""),
            ("int('1')", Passes, "it ran to its end"),
        ],
    );
}

#[test]
fn a_forked_childs_exit_is_not_the_scripts() {
    let forks = |code: u8| format!("import os, sys\nif os.fork() == 0:\n    sys.exit({code})\nos.wait()\n");
    Desk::new()
        .answers(&[], &[(&forks(3), Passes, ""), (&(forks(0) + "raise KeyError('own')"), Fails, "own")]);
}

#[test]
fn a_broken_set_up_is_not_the_bug() {
    let guarded = "try:\n    import no_such_module\nexcept ImportError as cause:\n    ";
    let child =
        "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import no_such_module'], check=True";
    let desk = Desk::new();
    desk.answers(
        &[],
        &[
            (
                "import argparse\np = argparse.ArgumentParser()\np.add_argument('model')\np.parse_args()",
                BrokenSetup,
                "needs an argument",
            ),
            ("import sys\nprint(sys.argv[1])", BrokenSetup, "needs an argument"),
            ("import os\nprint(os.environ['NO_SUCH_VARIABLE'])", BrokenSetup, "needs an argument"),
            (
                &format!("{guarded}raise RuntimeError('no compiler') from cause"),
                BrokenSetup,
                "no_such_module",
            ),
            (&format!("{guarded}raise RuntimeError('no compiler') from None"), BrokenSetup, "no_such_module"),
            (&format!("{guarded}raise SystemExit('install it')"), BrokenSetup, "no_such_module"),
            (&format!("{guarded}1 / 0"), Fails, "ZeroDivisionError"),
            ("raise SystemExit(2)", Fails, ""),
            (
                "import sys\nif len(sys.argv) < 2:\n    print('give a model'); sys.exit(1)",
                BrokenSetup,
                "needs an argument",
            ),
            ("import ctypes\nctypes.CDLL('libnosuch.so')", BrokenSetup, "libnosuch"),
            ("import torch\ntorch.ones(1).to('xpu')", BrokenSetup, "faultline.device()"),
            (&format!("{child})"), BrokenSetup, "no_such_module"),
            (&format!("{child}, capture_output=True)"), BrokenSetup, "no_such_module"),
        ],
    );
    desk.run("run s0.py --backend torch:cpu").exits(3);
    desk.run("run s3.py --backend torch:cpu").exits(3);
    assert!(desk.run("check").err.contains("could not check 1 of its cases"));
}

#[test]
fn a_signature_is_looked_for_in_the_whole_failure() {
    let with = |header: &str, code: &str| {
        format!("# /// faultline\n# {}\n# ///\n{code}", header.replace('\n', "\n# "))
    };
    let asserts = "symptom = 'wrong'\nsignature = 'too far'";
    Desk::new().answers(
        &[("USER", "maria"), ("LOGNAME", "maria")],
        &[
            (&with("signature = 'ave maria'", "raise ValueError('ave maria')"), Fails, "ValueError"),
            (
                &with("signature = 'CODE_7'", "raise ValueError('a ' * 9000 + 'CODE_7' + ' b' * 9000)"),
                Fails,
                "ValueError",
            ),
            (&with("signature = 'CODE_7'", "raise ValueError('CODE_8')"), Other, "not as reported"),
            (&with(asserts, "assert 1 > 2, 'too far'"), Fails, "too far"),
            (&with(asserts, "assert 1 > 2  # not too far"), Other, "not as reported"),
            (&with(asserts, "raise TypeError('too far')"), Other, "not as reported"),
            (&with("summary = 'Positional encoding: NaN'", "assert 1 > 2, 'it ran'"), Fails, "it ran"),
            ("raise SystemExit('x' * 17000)", Fails, "xxx"),
        ],
    );
}

#[test]
fn a_script_runs_in_each_dtype_if_it_asks_for_one() {
    let desk = Desk::new();
    desk.write(
        "beside.py",
        "from faultline import dtype as kind\ndef work():\n    assert 'bfloat' not in str(kind())\n",
    );
    desk.write("asks.py", "import beside\nbeside.work()\n");
    desk.write("mentions.py", "# It never calls faultline.dtype().\nassert len('a') == 1\n");
    let lines = desk.run("run asks.py mentions.py --backend torch:cpu --format json").exits(1).lines();
    assert_eq!(
        Vec::from_iter(lines.cases.iter().map(|case| (case.dtype, case.outcome))),
        [
            (Precision::F32, Outcome::Pass),
            (Precision::F16, Outcome::Pass),
            (Precision::Bf16, Outcome::Error),
            (Precision::Any, Outcome::Pass)
        ]
    );
}

#[test]
fn bisect_refuses_a_release_that_was_not_the_one_imported() {
    let desk = Desk::new();
    desk.write("s.py", "import six\nassert six.__version__ != '1.15.0'\n");
    let bisect = "bisect --script s.py --package six --from 1.14.0 --to 1.16.0";
    assert!(desk.run(bisect).exits(0).out.contains("1.15.0"));
    desk.write("six.py", "__version__ = 'mine'\n");
    let refused = desk.run(bisect).exits(3);
    assert!((refused.out + &refused.err).contains("six.py"));
}
