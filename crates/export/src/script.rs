//! A script case, with a stand-in for faultline's helper if it uses that.

use faultline_scenario::Script;
use serde_json::json;

use crate::{Subject, python};

pub fn source(subject: &Subject<'_>, script: &Script) -> String {
    let mut in_header = false;
    let code = script.source.lines().filter(|line| {
        let was_in = in_header;
        in_header = line.trim_end().eq_ignore_ascii_case("# /// faultline")
            || (in_header && line.trim_end() != "# ///");
        !was_in && !in_header
    });
    let mut lines: Vec<&str> = code.collect();
    // These have to stay first.
    let future: String = lines
        .extract_if(.., |line| line.starts_with("from __future__"))
        .flat_map(|line| [line, "\n"])
        .collect();
    let (import, device) = python::device(subject.backend);
    let context = json!({"imports": import, "device": device, "dtype": python::cell_dtype(subject), "seed": subject.seed, "source": script.source});
    let uses_helper = lines.iter().any(|line| line.contains("import") && line.contains("faultline"));
    let helper = if uses_helper {
        crate::template(include_str!("templates/helper.py.j2"), context)
    } else {
        String::new()
    };
    format!(
        "{}\n{future}{}{helper}{}\n",
        subject.heading("#"),
        python::settings(&subject.claims[0].trigger),
        lines.join("\n").trim_start_matches('\n')
    )
}
