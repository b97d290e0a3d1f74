//! An op with its tensors.

use serde::{Deserialize, Serialize};

use crate::{Form, Op};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// The result's name. In the overwriting forms, the tensor that is written.
    pub out: String,
    pub op: Op,
    pub args: Vec<String>,
    pub form: Form,
}

impl Call {
    pub fn new(out: String, op: Op, args: Vec<String>, form: Form) -> Self {
        Self { out, op, args, form }
    }

    /// The call in Python, where `out` and `args` are the variables of its tensors; or what torch lacks.
    pub fn in_torch(&self, out: &str, args: &[String]) -> Result<String, String> {
        self.op.in_torch(self.form, out, args)
    }
}
