//! The rulings for a script that runs under plain Python, with no runner.

use std::path::Path;

use faultline_protocol::Event;
use faultline_record::on_one_line;

use super::{NO_HONEST_RUN, Values, rule_on_call};
use crate::observed::Observed;

/// The reply to an event whose files are in `folder`: `right`, or `wrong` or `unchecked` and the reason.
pub fn rule_alone(folder: &Path, event: &str) -> String {
    let (name, file) = match serde_json::from_str(event) {
        Ok(Event::Call { file, op }) => return rule_on_call(folder, &file, op),
        Ok(Event::Compared { name, file }) => (name, file),
        _ => return "unchecked the module and the program are of different releases; install faultline-ml again".into(),
    };
    let values = Values::of_script(&Observed { compared: vec![(name, file)], ..Observed::default() }, folder);
    on_one_line(&match (values.damage, values.unjudged.or(values.unread)) {
        (Some(damage), _) => {
            format!("wrong {damage}{}", if values.lacks_honest_run { NO_HONEST_RUN } else { "" })
        }
        (_, Some(why)) => format!("unchecked {why}"),
        _ => "right".into(),
    })
}
