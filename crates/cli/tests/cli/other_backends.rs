//! Results from backends that this build does not know.

use serde_json::Value;

use crate::stored::record;
use crate::support::Desk;

#[test]
fn they_load_and_show_in_every_command() {
    let desk = Desk::new();
    for day in 1..=2 {
        record(&desk, "mac", day, |line| {
            let text = line.to_string().replace("torch:cpu", "torch:npu").replace("candle:cpu", "mlx:gpu");
            let text = if day == 1 { text } else { text.replace(r#""reproduced""#, r#""not-reproduced""#) };
            *line = serde_json::from_str::<Value>(&text).unwrap();
        });
    }
    let run = |args: &str| desk.run(&format!("{args} --stale-after 1000000"));
    for args in ["report", "compare mlx:gpu torch:npu", "compare previous latest"] {
        let ran = run(args).exits(0);
        assert!(ran.out.contains("mlx:gpu") && !ran.err.contains("warning"), "{args}: {ran:?}");
    }
    for (asked, shown) in [("mlx", "mlx:gpu"), ("MLX:gpu", "mlx:gpu"), ("torch", "torch:npu")] {
        let cells = run(&format!("report --backend {asked} --format json")).exits(0).lines().cells;
        assert!(!cells.is_empty() && cells.iter().all(|cell| cell.backend.to_string() == shown));
    }
    assert!(run("report --backend mlx:gup").exits(2).err.contains("the nearest: mlx:gpu"));
    let changes = run("check").out;
    assert!(changes.contains("torch:npu") || changes.contains("mlx:gpu"), "{changes}");
    run("site --out site").exits(0);
    assert!(std::fs::read_to_string(desk.path("site/index.html")).unwrap().contains("mlx:gpu"));
}
