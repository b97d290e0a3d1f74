//! Inputs whose values a case states: in `values`, or in a safetensors `file`.

use std::path::{Component, Path, PathBuf};

use faultline_program::{DType, HostTensor, Input};
use faultline_record::UnknownName;

use super::form::{dtype, shape};
use crate::limits;
use crate::node::{Node, Result, Value};

/// The shape of nested lists, and their items in order.
fn flattened<'n>(node: &'n Node, shape: &[usize], items: &mut Vec<&'n Node>) -> Result<()> {
    match (&node.value, shape) {
        (Value::List(own), [size, rest @ ..]) if own.len() == *size => {
            own.iter().try_for_each(|item| flattened(item, rest, items))
        }
        (Value::List(_), _) | (_, [_, ..]) => {
            node.fail("the lists of `values` have to be equally long and deep")
        }
        _ => {
            items.push(node);
            Ok(())
        }
    }
}

/// A number, which need not be finite.
pub fn real(node: &Node) -> Result<f64> {
    match node.value {
        Value::Integer(number) => Ok(number as f64),
        Value::Number(number) => Ok(number),
        Value::Flag(flag) => Ok(flag.into()),
        _ => node.fail("a number without quotes belongs here; nan, inf and -inf are numbers too"),
    }
}

pub fn complex(node: &Node) -> Result<[f64; 2]> {
    let part = |key| Ok::<_, crate::node::Fault>(node.only(&["re", "im"])?.maybe(key, real)?.unwrap_or(0.0));
    if node.entries().is_ok() { Ok([part("re")?, part("im")?]) } else { Ok([real(node)?, 0.0]) }
}

fn bytes(item: &Node, dtype: DType) -> Result<Vec<u8>> {
    if let (Value::Integer(number), DType::I64) = (&item.value, dtype) {
        return Ok(number.to_le_bytes().into());
    }
    if item.entries().is_ok() && !dtype.is_complex() {
        return item.fail(format!("{dtype} holds no complex number; give the input dtype = \"c64\""));
    }
    let parts = &complex(item)?[..1 + usize::from(dtype.is_complex())];
    if dtype.is_exact() && dtype.nearest(parts[0]) != parts[0] {
        return item.fail(format!("{dtype} cannot hold {}", parts[0]));
    }
    Ok(HostTensor::from_f64(dtype, vec![1], parts.iter().copied()).bytes)
}

pub fn values(node: &Node, name: &str, cell: DType) -> Result<Input> {
    let list = node.only(&["input", "values", "shape", "dtype", "layout"])?.need("values")?;
    let levels = std::iter::successors(Some(list), |own| {
        if let Value::List(items) = &own.value { items.first() } else { None }
    });
    let own: Vec<usize> =
        levels.filter(|own| matches!(own.value, Value::List(_))).map(|own| own.items().len()).collect();
    let mut items = Vec::new();
    flattened(list, &own, &mut items)?;
    let are_flags = !items.is_empty() && items.iter().all(|item| matches!(item.value, Value::Flag(_)));
    let dtype = node.maybe("dtype", dtype)?.unwrap_or(if are_flags { DType::Bool } else { cell });
    let once = items.iter().map(|item| bytes(item, dtype)).collect::<Result<Vec<_>>>()?.concat();
    let shape = node.maybe("shape", shape)?.unwrap_or(own);
    let count: usize = shape.iter().product();
    if (count * dtype.bytes()) as u64 > limits::TENSOR_FILE_BYTES {
        return list.fail(format!(
            "given values are past the limit of {} GiB; use a `fill`",
            limits::TENSOR_FILE_BYTES >> 30
        ));
    }
    if count < items.len() || !count.is_multiple_of(items.len()) {
        return list.fail(format!("{} values do not fill {shape:?} a whole number of times", items.len()));
    }
    let bytes = once.repeat(count / items.len().max(1));
    Ok(Input::of_values(name, HostTensor { dtype, shape, bytes }, None))
}

/// A case file that someone sends must not read whatever else is on the machine.
fn beside(file: &Node, folder: &Path) -> Result<PathBuf> {
    let written = PathBuf::from(file.text()?.replace('\\', "/"));
    if !written.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return file.fail("`file` has to lie beside the case file, or in a folder below it");
    }
    let path = folder.join(written);
    match path.metadata() {
        Ok(facts) if !facts.is_file() => file.fail(format!("{} is no plain file", path.display())),
        Ok(facts) if facts.len() > limits::TENSOR_FILE_BYTES => file.fail(format!(
            "{} is past the limit of {} GiB",
            path.display(),
            limits::TENSOR_FILE_BYTES >> 30
        )),
        Ok(_) => Ok(path),
        Err(cause) => file.fail(format!("{} cannot be read: {cause}", path.display())),
    }
}

pub fn file(node: &Node, name: &str, cell: DType, folder: &Path) -> Result<Input> {
    let file = node.only(&["input", "file", "tensor", "shape", "dtype", "layout"])?.need("file")?;
    let path = beside(file, folder)?;
    let mut all = faultline_protocol::tensors::load(&path).or_else(|cause| {
        file.fail(format!(
            "{} cannot be read as safetensors ({cause}); write it with safetensors.torch.save_file",
            path.display()
        ))
    })?;
    let only = all.keys().next().filter(|_| all.len() == 1).cloned();
    let key = node.maybe("tensor", Node::text)?.or(only).unwrap_or(name.into());
    let Some(mut tensor) = all.remove(&key) else {
        return file.fail(format!(
            "{}. Name one with `tensor`",
            UnknownName::new("tensor in the file called", &key, all.keys())
        ));
    };
    // Only the floats of a cell follow its dtype, so that indices and masks stay what they are.
    let follows = DType::FLOATS.contains(&cell) && DType::FLOATS.contains(&tensor.dtype);
    let wanted = node.maybe("dtype", dtype)?.unwrap_or(
        if follows || (cell == DType::F64 && !tensor.dtype.is_exact() && !tensor.dtype.is_complex()) {
            cell
        } else {
            tensor.dtype
        },
    );
    if wanted != tensor.dtype {
        let values = tensor.to_f64();
        if wanted.is_complex() != tensor.dtype.is_complex()
            || (wanted.is_exact() && values.iter().any(|&own| wanted.nearest(own) != own))
        {
            return file
                .fail(format!("its tensor is {}, with values that {wanted} cannot hold", tensor.dtype));
        }
        tensor = HostTensor::from_f64(wanted, tensor.shape, values);
    }
    match node.maybe("shape", shape)? {
        Some(shape) if shape != tensor.shape => {
            file.fail(format!("its tensor is {:?}, and not {shape:?}", tensor.shape))
        }
        _ => Ok(Input::of_values(name, tensor, std::path::absolute(path).ok())),
    }
}
