use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use faultline_draft::{FetchError, GitHub, Issue, draft};
use faultline_record::{Backend, Outcome};

const REPORT: &str = r#"Upscaling twice runs out of room
It stops in the second pass, in fp16.
```python
pipe = load().to("cuda", torch.float16)
pipe()
```
```
 40%|####      | 4/10 [00:10<00:15,  2.50s/it]
100%|##########| 10/10 [00:02<00:00,  4.00it/s]
  0%|          | 0/10 [00:00<?, ?it/s]
Traceback (most recent call last):
  File "a.py", line 2, in <module>
torch.cuda.OutOfMemoryError: HIP out of memory. Tried to allocate 20.00 MiB
```
PyTorch version: 2.3.1+rocm6.0
CUDA used to build PyTorch: N/A
ROCM used to build PyTorch: 6.0.32830
[pip3] diffusers==0.29.2
"#;

#[test]
fn a_report_with_code_becomes_a_script_that_loads() {
    let made = draft(&Issue::from_saved(REPORT));
    let scenario = faultline_casefile::parse("a.py", &made.text).unwrap();
    assert!(
        made.extension == "py"
            && scenario.draft
            && made.text.ends_with(
                "import torch\npipe = load().to(faultline.device().type, torch.float16)\npipe()\n"
            ),
        "{}",
        made.text
    );
    assert_eq!(
        (&*scenario.summary, &*scenario.reported_on),
        ("Upscaling twice runs out of room", "torch:rocm, diffusers 0.29.2, torch 2.3.1")
    );
    assert!(
        scenario.runs_on.has_backend(Backend::TorchRocm)
            && made.text.contains("original = { backend = \"torch:rocm\" }")
    );
    assert_eq!(
        scenario.all_claims()[0].symptoms,
        [faultline_scenario::Symptom::new(Outcome::Oom, "OutOfMemoryError: HIP out of memory")]
    );
    assert!(
        ["0.400, 4.00 it/s", "dtypes = [\"f16\"]", "TODO url"].iter().all(|words| made.text.contains(words)),
        "{}",
        made.text
    );
}

#[test]
fn what_cannot_be_worked_out_is_marked_and_never_passes() {
    let title = "x\"\n# ///\ndraft = false\nimport os";
    let saved =
        |body: &str| Issue::from_saved(&serde_json::json!({"title": title, "body": body}).to_string());
    for (body, file) in
        [("It is broken.", "a.toml"), ("It leaks:\nimport torch\nprint(torch.ones(1))\nThat is all.", "a.py")]
    {
        let made = draft(&saved(body));
        assert!(
            faultline_casefile::parse(file, &made.text).unwrap().draft
                && made.text.contains("SystemExit(77)")
                && !made.text.contains("That is all"),
            "{}",
            made.text
        );
        assert!(
            ["backends", "reported_on"].iter().all(|key| made.todo.iter().any(|item| item.starts_with(key)))
        );
    }
    assert!(faultline_casefile::parse("a.toml", &faultline_draft::blank().text).is_ok());
}

#[test]
fn what_a_report_calls_healthy_is_no_part_of_the_draft() {
    let text = draft(&Issue::from_saved("matmul is wrong on the CPU in bf16. FP32 works fine. Works fine on CUDA and on MPS. No NaN, no crash; only that.")).text;
    assert!(
        ["backends = [\"torch:cpu\"]", "symptom = [\"wrong\"]", "dtypes = [\"bf16\"]"]
            .iter()
            .all(|line| text.contains(line)),
        "{text}"
    );
}

/// A server that gives these answers in turn, each as its status and headers, and its body. `@` in
/// a header is its own address. Returns that address, and the requests.
fn serve(answers: Vec<(&'static str, &'static str)>) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (sender, requests)) = (format!("http://{}", listener.local_addr().unwrap()), channel());
    let own = address.clone();
    std::thread::spawn(move || {
        for ((head, body), stream) in answers.into_iter().zip(listener.incoming()) {
            let mut stream = stream.unwrap();
            _ = sender.send(
                BufReader::new(&stream)
                    .lines()
                    .map(Result::unwrap)
                    .take_while(|line| !line.is_empty())
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
            write!(
                stream,
                "HTTP/1.1 {}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                head.replace('@', &own),
                body.len()
            )
            .unwrap();
        }
    });
    (address, requests)
}

const ISSUE: &str = r#"{"title": "T", "body": "one", "html_url": "https://github.com/o/r/issues/7", "comments": 2,
    "comments_url": "http://127.0.0.1:1/repos/o/r/issues/7/comments"}"#;

#[test]
fn a_transferred_issue_and_a_pull_requests_reviews_are_read_where_they_are() {
    let moved = r#"{"title": "T", "body": "one", "comments": 1, "pull_request": {"url": "http://127.0.0.1:1/repos/n/m/pulls/9"},
        "comments_url": "http://127.0.0.1:1/repos/n/m/issues/9/comments"}"#;
    let (api, requests) = serve(vec![
        ("301 Moved\r\nlocation: @/repos/n/m/issues/9", ""),
        ("200 OK", moved),
        ("200 OK", r#"[{"body": "comment"}]"#),
        ("200 OK", r#"[{"body": "review"}]"#),
        ("200 OK", r#"[{"body": "on a line"}]"#),
    ]);
    let issue = GitHub::new(&api, None).fetch("https://github.com/o/r/issues/7").unwrap();
    assert_eq!(issue.text, "one\n\ncomment\n\nreview\n\non a line\n\n");
    let paths: Vec<String> =
        requests.try_iter().skip(2).map(|one| one.split([' ', '?']).nth(1).unwrap().into()).collect();
    assert_eq!(
        paths,
        ["/repos/n/m/issues/9/comments", "/repos/n/m/pulls/9/reviews", "/repos/n/m/pulls/9/comments"]
    );
}

#[test]
fn comments_are_paged_and_a_short_limit_is_waited_out() {
    let (api, requests) = serve(vec![
        ("200 OK", ISSUE),
        ("200 OK\r\nlink: <@/last>; rel=\"last\", <@/second>; rel=\"next\"", r#"[{"body": "two"}]"#),
        ("429 Slow Down\r\nretry-after: 0", ""),
        (
            "200 OK\r\nlink: <http://127.0.0.1:1/elsewhere>; rel=\"next\"",
            r#"[{"body": "three"}, {"body": null}]"#,
        ),
    ]);
    let issue =
        GitHub::new(&api, Some("secret".into())).fetch("https://github.com/o/r/pull/7/files#top").unwrap();
    assert_eq!((issue.title.as_deref(), &*issue.text), (Some("T"), "one\n\ntwo\n\nthree\n\n"));
    let requests: Vec<String> = requests.try_iter().collect();
    let paths: Vec<&str> = requests.iter().map(|request| request.split(' ').nth(1).unwrap()).collect();
    assert_eq!(
        paths,
        ["/repos/o/r/issues/7", "/repos/o/r/issues/7/comments?per_page=100", "/second", "/second"]
    );
    assert!(
        requests
            .iter()
            .all(|request| request.contains("user-agent: faultline/") && request.contains("Bearer secret"))
    );
}

#[test]
fn the_token_goes_to_no_other_host() {
    let (other, requests) = serve(vec![("200 OK", r#"{"title": "T", "body": null, "comments": 0}"#)]);
    GitHub::new("http://127.0.0.1:1", Some("secret".into())).fetch(&format!("{other}/o/r/issues/7")).unwrap();
    let request = requests.recv().unwrap();
    assert!(request.starts_with("GET /api/v3/repos/o/r/issues/7 ") && !request.contains("secret"));
}

#[test]
fn each_error_names_its_cause_and_the_way_out() {
    for (answers, words) in [
        (vec![("404 Not Found", "{}")], "no such issue"),
        (vec![("403 Forbidden\r\nretry-after: 90", "{}")], "Try again in 90 s, set GITHUB_TOKEN"),
        (vec![("403 Forbidden\r\nx-ratelimit-remaining: 0", "{}")], "rate limit"),
        (vec![("403 Forbidden", r#"{"message": "Past a secondary rate limit"}"#)], "Try again in a minute"),
        (vec![("403 Forbidden", r#"{"message": "Not for this token"}"#)], "answered 403"),
        (vec![("401 Unauthorized", "{}")], "answered 401"),
        (vec![("502 Bad Gateway", ""); 3], "answered 502"),
        (vec![("200 OK", "<html>")], "not JSON"),
        (vec![], "save the report's text to a file"),
    ] {
        let error =
            GitHub::new(&serve(answers).0, None).fetch("https://github.com/o/r/issues/7").unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    assert!(matches!(
        GitHub::new("http://127.0.0.1:1", None).fetch("https://github.com/o/r"),
        Err(FetchError::NotAnIssue(_))
    ));
}

#[test]
fn a_title_cannot_name_the_scripts_encoding() {
    let mut issue = Issue::from_saved("```python\nimport torch\n```\n");
    issue.title = Some("Positional encoding: utf-7".into());
    let made = draft(&issue);
    assert!(!made.text.lines().take(2).any(|line| line.contains("coding:")), "{}", made.text);
    assert_eq!(faultline_casefile::parse("a.py", &made.text).unwrap().summary, "Positional encoding: utf-7");
}
