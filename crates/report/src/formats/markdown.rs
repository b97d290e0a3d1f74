//! For a bug report or a job summary.

use crate::Matrix;
use crate::changes::Findings;
use crate::words::{self, plain};

/// Text that stays text: no markup, no HTML, and on GitHub no mention.
pub fn text(text: &str) -> String {
    let escape = |c| match c {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '@' => "@&#8203;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => format!("\\{c}"),
        c => c.to_string(),
    };
    // A name between backticks stays code, where nothing in it can end that or the table's cell.
    let (text, is_name) = (plain(text), |piece: &str| {
        !piece.is_empty() && piece.chars().all(|c| c.is_alphanumeric() || "_-.%".contains(c))
    });
    let pieces: Vec<&str> = text.split('`').collect();
    let paired = pieces.len() % 2 == 1
        && pieces.iter().skip(1).step_by(2).all(|piece| is_name(piece))
        && !text.contains("``");
    if !paired {
        return text.chars().map(escape).collect();
    }
    let piece = |(at, piece): (usize, &str)| {
        if at % 2 == 1 { format!("`{piece}`") } else { piece.chars().map(escape).collect() }
    };
    pieces.into_iter().enumerate().map(piece).collect()
}

/// The columns from `numbers` on go to the right.
pub fn grid<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    numbers: usize,
) -> String {
    let rule: [String; N] = std::array::from_fn(|column| if column < numbers { "---" } else { "--:" }.into());
    let lines =
        [header.map(text), rule].into_iter().chain(rows.into_iter().map(|row| row.map(|field| text(&field))));
    lines.map(|fields| format!("| {} |\n", fields.join(" | "))).collect()
}

fn section(title: &str, items: impl IntoIterator<Item = (String, String)>) -> String {
    let list: String = items
        .into_iter()
        .map(|(subject, words)| format!("- **{}**: {}\n", text(subject.trim()), text(&words)))
        .collect();
    if list.is_empty() { list } else { format!("\n### {title}\n\n{list}") }
}

pub fn render(matrix: &Matrix) -> String {
    let findings = matrix
        .rows
        .iter()
        .flat_map(|row| words::findings(row).into_iter().map(|finding| (words::title(matrix, row), finding)));
    [
        format!("{}\n\n", words::headline(matrix)),
        grid(words::COLUMNS, matrix.rows.iter().map(|row| words::columns(matrix, row)), 5),
        format!("\n{}\n", words::LEGEND),
        section("Findings", findings),
        section("What passed", words::covered(matrix)),
        section(
            "Not run",
            words::not_run(matrix).into_iter().map(|(reason, names)| (names.join(", "), reason)),
        ),
        section("Devices", words::devices(matrix)),
        section("Runs", words::runs(matrix)),
    ]
    .concat()
}

pub fn changes(findings: &Findings) -> String {
    let open = findings.changes.iter().filter(|change| !change.accepted);
    let items = open.map(|change| {
        (format!("{}: {}", change.change, change.subject()), format!("{} (id {})", change.story(), change.id))
    });
    format!("{}\n{}", findings.summary(), section("Changes", items))
}
