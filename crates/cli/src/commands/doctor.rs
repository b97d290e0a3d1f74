use std::rc::Rc;

use faultline_record::Device;
use faultline_report::formats::table::paragraph;
use serde_json::json;

use crate::args::{Backends, Plain, Stack};
use crate::progress::Display;
use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  faultline doctor\n  faultline doctor --backend torch:xpu --python ~/venv"
)]
pub struct Args {
    #[command(flatten)]
    backends: Backends,
    #[command(flatten)]
    stack: Stack,
    #[arg(long, value_enum, default_value = "table")]
    format: Plain,
}

pub fn main(args: Args) -> anyhow::Result<Status> {
    let display = Rc::new(Display::new(false));
    let mut runner =
        args.stack.open(display.clone(), |options| _ = options.adapter.get_or_insert("all".into()))?;
    let (mut text, mut any, mut missing) = (String::new(), false, false);
    let (on_request, usual): (Vec<_>, Vec<_>) = faultline_adapters::listed()
        .into_iter()
        .partition(|&backend| args.backends.is_empty() && faultline_adapters::runs_only_when_named(backend));
    for backend in args.backends.chosen(&usual) {
        let found = runner.targets(backend)?;
        any |= found.is_ok();
        missing |= found.is_err() && args.backends.required().contains(&backend);
        text += &match (found, args.format) {
            (Ok(targets), Plain::Table) => targets.iter().map(|target| ready(&target.device)).collect(),
            (Err(missing), Plain::Table) => {
                format!("{backend:<15} not ready\n{}", paragraph(4, &missing.why))
            }
            (found, Plain::Json) => {
                let devices: Vec<&Device> = found.iter().flatten().map(|target| &target.device).collect();
                let reason = found.as_ref().err().map(|missing| &missing.why);
                format!(
                    "{}\n",
                    json!({"kind": "backend", "backend": backend, "ready": found.is_ok(), "reason": reason, "devices": devices})
                )
            }
        };
    }
    if args.format == Plain::Table && !on_request.is_empty() {
        let mut names: Vec<String> = on_request.iter().map(|own| own.framework().to_string()).collect();
        names.dedup();
        let words = format!(
            "Not tried, since they are installed only when --backend names them: {}.",
            names.join(", ")
        );
        text += &format!("\n{}", paragraph(0, &words));
    }
    display.finish();
    crate::print(&text);
    Ok(Status::of(missing || !any, false))
}

fn ready(device: &Device) -> String {
    fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
        items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
    }
    let facts = [
        ("device", device.name.clone() + if device.software { ", a software adapter" } else { "" }),
        ("driver", list(&device.driver)),
        ("memory", list(device.capacity_bytes)),
        ("versions", list(device.packages.iter().map(|(package, version)| format!("{package} {version}")))),
        ("dtypes", list(device.dtypes.iter().chain(&device.other_dtypes))),
        ("counters", list(&device.counters)),
    ];
    let facts = facts
        .iter()
        .filter(|(_, fact)| !fact.is_empty())
        .map(|(name, fact)| paragraph(4, &format!("{name}: {fact}")));
    format!("{:<15} ready\n{}", device.backend, facts.collect::<String>())
}
