//! Which of a report's code a draft takes, and what it makes of it.

use faultline_draft::{Issue, Trial, draft};
use faultline_record::Backend;

/// Each `~` starts or ends a code block.
fn report(text: &str) -> Issue {
    Issue::from_saved(&text.replace('~', "\n```\n"))
}

fn code(text: &str) -> String {
    let text = draft(&report(text)).text;
    faultline_casefile::parse("a.py", &text).unwrap();
    text.split_once("\n# ///\n").unwrap().1.to_owned()
}

#[test]
fn the_healthy_code_and_the_workaround_are_left_out() {
    let (healthy, bad) = ("~import torch\nassert torch.ones(1)~", "~import torch\nassert torch.zeros(1)~");
    for text in [
        format!("This works:{healthy}This does not work:{bad}"),
        format!("To reproduce:{bad}As a workaround:{healthy}"),
        format!(
            "First{healthy}Then{bad}~Traceback (most recent call last):\n  File \"a\", line 2\nAssertionError~"
        ),
        format!("The result is wrong, though without a stride it is fine:{healthy}With one:{bad}"),
    ] {
        assert_eq!(code(&text), "import torch\nassert torch.zeros(1)\n", "{text}");
    }
}

#[test]
fn a_block_gets_those_that_it_reads_from_and_its_imports() {
    let text = "Take~def scale(x: Tensor, by=2):\n    return F.relu(x) * by~and~other = np.ones(2)~and~x = torch.ones(2)~\
        The bug:~x = scale(x)\nassert all(own > 0 for own in x)~";
    assert_eq!(
        code(text),
        "import torch\nimport torch.nn.functional as F\nfrom torch import Tensor\n\
        def scale(x: Tensor, by=2):\n    return F.relu(x) * by\n\nx = torch.ones(2)\n\nx = scale(x)\nassert all(own > 0 for own in x)\n"
    );
    let todo = draft(&report("~import torch\nmodel(torch.ones(size))~")).todo;
    assert!(todo.contains(&"the report does not define model, size".into()), "{todo:?}");
}

#[test]
fn prompts_and_output_go_and_every_statement_stays() {
    let clean = "import torch\nfor a in [torch.ones(2)]:\n    a @ a\nassert a.sum()\n";
    for pasted in [
        ">>> import torch\n>>> for a in [torch.ones(2)]:\n...     a @ a\ntensor(2.)\n>>> assert a.sum()",
        "In [1]: import torch\nIn [2]: for a in [torch.ones(2)]:\n   ...:     a @ a\nOut[2]: 2\nIn [3]: assert a.sum()",
        "$ python a.py\nimport torch\nfor a in [torch.ones(2)]:\n    a @ a\ntensor([[1., 1.],\n        [1., 1.]])\nassert a.sum()\nCPU: tensor(2.)\nIt isn't right\n0.5",
    ] {
        assert_eq!(code(&format!("~{pasted}~")), clean, "{pasted}");
    }
    let odd = "import torch\nsize: int = 2\ntorch.tensor([1.0])\nsize == 2\nsize -1\nassert size\n";
    assert_eq!(code(&format!("~{odd}~")), odd);
}

#[test]
fn a_gpu_becomes_the_device_of_the_run_and_the_cpu_stays() {
    let text = "Wrong on MPS.~import torch\nx = torch.ones(2, device='mps')  # on 'mps'\nassert x.cuda().to('cpu').any(), \"on 'mps'\"~";
    assert_eq!(
        code(text),
        "import faultline\nimport torch\nx = torch.ones(2, device=faultline.device().type)  # on 'mps'\n\
        assert x.to(faultline.device()).to('cpu').any(), \"on 'mps'\"\n"
    );
    let scenario = faultline_casefile::parse("a.py", &draft(&report(text)).text).unwrap();
    assert!([Backend::TorchCpu, Backend::TorchMps].into_iter().all(|own| scenario.runs_on.has_backend(own)));
}

#[test]
fn code_that_checks_nothing_is_traced_or_never_passes() {
    let printed = "import torch\n# assert that they differ\nassert torch.cuda.is_available()\nprint('''assert\n''', torch.ones(1))";
    assert_eq!(
        code(&format!("~{printed}~")),
        "import faultline\nimport torch\n# assert that they differ\n\nwith faultline.trace({}):\n    assert True\n    print('''assert\n''', torch.ones(1))\n"
    );
    assert!(code("~x = torch.ones(1)\nassert x\nprint(x.log())~").contains("faultline.trace"));
    assert!(!code("~x = torch.ones(1)\nassert x\nprint('done')~").contains("faultline.trace"));
    for unseen in [
        "It leaks.~import torch\ntorch.ones(1)~",
        "~import mlx.core as mx\nprint(mx.ones(1))~",
        "~import torch\ntry:\n    torch.ones(1).half()\nexcept Exception as error:\n    print('FAILED', error)~",
        "~import torch\ntry:\n    torch.ones(-1)\nexcept Exception:\n    print('no')~~RuntimeError: negative~",
    ] {
        assert!(code(unseen).contains("\nraise SystemExit(77)"), "{unseen}");
    }
}

#[test]
fn what_the_report_calls_right_and_its_words_for_a_failure_are_used() {
    let named = "~_, actual = torch.ones(2)\nexpected = scipy.special.expit(1)\nprint(actual, expected)~";
    assert!(
        code(named).contains("import scipy\n")
            && code(named).contains("in (actual, expected)]\nif len(both[0]) == len(both[1])")
    );
    for (words, line) in [
        ("It raises `TypeError: len() of a 0-d tensor`", r#"signature = "TypeError: len() of a""#),
        ("Floating point exception (core dumped)", r#"symptom = ["crash"]"#),
        (">>> torch.__version__\n'2.0.1'", "torch 2.0.1"),
        ("Seen with `2.7.0.dev20250208+cpu`", "torch 2.7.0.dev20250208"),
    ] {
        let text = draft(&report(&format!("Bug\n{words}~torch.ones(1)~"))).text;
        assert!(text.contains(line), "{text}");
    }
}

#[test]
fn trials_say_where_it_fails_and_only_a_later_pass_is_a_fix() {
    let made =
        draft(&report("PyTorch version: 2.5.0.dev20240801+cpu\ndiffusers==0.29.2~import torch\nassert 0~"));
    assert_eq!(made.reported_stacks(), [["torch==2.4.0"], ["torch==2.5.0"]]);
    let seen = |outcomes: [bool; 2]| {
        let trial = |(version, fails): (&str, bool)| {
            Trial::new(
                Backend::TorchCpu,
                [("torch".into(), version.into()), ("numpy".into(), "2.0".into())].into(),
                fails,
            )
        };
        let text =
            made.with_trials(&Vec::from_iter(["2.4.0+cpu", "2.9.0"].into_iter().zip(outcomes).map(trial)))?;
        let failures = faultline_casefile::parse("a.py", &text).unwrap().expectations.len();
        Some(format!("{} {failures}", text.lines().find(|line| line.starts_with("# seen")).unwrap()))
    };
    assert_eq!(
        seen([true, false]).unwrap(),
        r#"# seen = { bad = ["torch==2.4.0"], good = ["torch==2.9.0"] } 1"#
    );
    assert_eq!(seen([false, true]).unwrap(), r#"# seen = { bad = ["torch==2.9.0"] } 1"#);
    assert_eq!(seen([true, true]).unwrap(), r#"# seen = { bad = ["torch==2.9.0"] } 2"#);
    assert_eq!(seen([false, false]), None);
}

#[test]
fn the_values_that_the_report_shows_are_those_of_the_bug() {
    let shown = |text: &str| {
        let line = code(text).lines().find(|line| line.starts_with("assert _values"))?.to_owned();
        Some(line.split('"').nth(1)?.to_owned())
    };
    let program = "~import torch\nprint(torch.ones(2))~";
    for text in [
        format!("{program}Output:~2.5.1+cpu\ntensor([nan, -1.5e-3], dtype=torch.float16)~"),
        format!("{program}Expected:~tensor([1., 1.])~But I get:~tensor([nan, -1.5e-3])~"),
        "~import torch\nprint(torch.ones(2))  # tensor([nan, -1.5e-3])~".into(),
        "~import torch\nprint(torch.ones(2))\ntensor([nan, -1.5e-3])~".into(),
        "~In [1]: x = torch.ones(2)\nIn [2]: x.to(dtype=x.dtype)[0:]  # odd\nOut[2]: tensor([nan, -1.5e-3])~"
            .into(),
    ] {
        assert_eq!(shown(&text).as_deref(), Some("nan -1.5e-3"), "{text}");
    }
    for unclear in [
        format!("{program}It should print:~tensor([1., 1.])~"),
        format!("{program}NumPy gives:~[1., 1.]~and torch gives inf."),
        format!("{program}Before the update:~tensor([1., 1.])~"),
        "~>>> x = torch.ones(2)\n>>> x.relu()\ntensor([1., 1.])\n>>> y = x.to('mps').relu()~".into(),
        format!("{program}On 2.0:~tensor([1., 1.])~On 2.1:~tensor([0., 1.])~"),
        "~import torch\nprint(torch.ones(2))  # 1, as it should be~".into(),
    ] {
        assert_eq!(shown(&unclear), None, "{unclear}");
    }
}
