//! How each thing is written in Python. The worker and exported scripts share it, so they call torch alike.

pub(crate) mod computations;
mod ops;

use std::collections::HashMap;
use std::sync::LazyLock;

use faultline_program::{DType, Fill, View};

#[doc(hidden)]
pub use computations::{Compiled, Variables, statement};
pub use faultline_program::python_number as number;
pub use ops::expression;

/// The functions that the steps of a lowered derivative call, without their imports.
#[doc(hidden)]
pub fn derivative_functions() -> &'static str {
    let source = include_str!("../../python/faultline_worker/derivatives.py");
    &source[source.find("def ").unwrap_or_default()..]
}

/// A string literal.
pub fn text(value: &str) -> String {
    serde_json::Value::from(value).to_string()
}

pub fn dtype(dtype: DType) -> &'static str {
    static SPELLED: LazyLock<HashMap<DType, String>> = LazyLock::new(|| {
        DType::ALL.iter().map(|&dtype| (dtype, format!("torch.{}", dtype.torch_name()))).collect()
    });
    &SPELLED[&dtype]
}

/// A tensor of one value; `None` for any other fill. `place` gives its dtype and device.
pub fn constant(fill: Fill, shape: &str, place: &str) -> Option<String> {
    Some(match fill {
        Fill::Empty => format!("torch.empty({shape}, {place})"),
        Fill::ZEROS => format!("torch.zeros({shape}, {place})"),
        Fill::Constant { value } => format!("torch.full({shape}, {}, {place})", number(value)),
        _ => format!("torch.full({shape}, {}, {place})", number(fill.constant()?.into())),
    })
}

/// What follows a tensor to make the view.
pub fn view(view: &View) -> Option<String> {
    Some(match view {
        View::Permute { dims } => format!(".permute({dims:?})"),
        View::Slice { dim, start, len, step: 1 } => format!(".narrow({dim}, {start}, {len})"),
        View::Slice { dim, start, len, step } => {
            format!("[{}{start}:{}:{step}]", ":, ".repeat(*dim), start + len * step)
        }
        View::Expand { shape } => format!(".expand({shape:?})"),
        View::Reshape { shape } => format!(".view({shape:?})"),
        _ => return None,
    })
}
