//! Which dtypes can be trusted on which device, by the checkups.

use faultline_record::Grade;
use serde_json::{Value, json};

use crate::formats::checkup::{self, Stack};
use crate::history::History;
use crate::words::plain;

fn row(stack: &Stack<'_>) -> Value {
    let newest = stack.checkups.last().into_iter().flat_map(|own| &own.dtypes);
    let faulty = newest.filter(|(_, graded)| graded.grade != Grade::Ok);
    let reasons =
        faulty.flat_map(|(dtype, own)| own.reasons.iter().map(move |why| plain(&format!("{dtype}: {why}"))));
    json!({"fields": stack.columns(), "reasons": reasons.collect::<Vec<_>>()})
}

pub fn context(history: &History) -> Value {
    json!({"columns": checkup::COLUMNS, "rows": checkup::stacks(history).iter().map(row).collect::<Vec<_>>()})
}
