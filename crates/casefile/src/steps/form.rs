//! A tensor's dtype and shape.

use faultline_program::DType;

use crate::limits;
use crate::node::{Node, Result};

pub fn dtype(node: &Node) -> Result<DType> {
    faultline_record::dtype_named(&node.text()?).or_else(|unknown| node.fail(unknown))
}

pub fn shape(node: &Node) -> Result<Vec<usize>> {
    let shape = node.sizes()?;
    match shape.iter().try_fold(1_u64, |count, &size| count.checked_mul(size.max(1) as u64)) {
        Some(..=limits::ELEMENTS) => Ok(shape),
        _ => node.fail(format!("{shape:?} is past the limit of 2^32 elements")),
    }
}
