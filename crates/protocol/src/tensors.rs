//! Tensors travel as safetensors files.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;

use faultline_program::{DType, HostTensor};
use safetensors::SafeTensors;
use safetensors::tensor::TensorView;

/// A c128 tensor gets a last dimension of 2, and its dtype under its name in the file's metadata.
pub fn save<'a>(
    path: &Path,
    tensors: impl IntoIterator<Item = (&'a String, &'a HostTensor)>,
) -> io::Result<()> {
    let mut paired = HashMap::new();
    let view = |(name, tensor): (&'a String, &'a HostTensor)| {
        let dtype = serde_json::from_value(tensor.dtype.safetensors_name().into())?;
        let mut shape = tensor.shape.clone();
        if tensor.dtype == DType::C128 {
            shape.push(2);
            paired.insert(name.clone(), tensor.dtype.to_string());
        }
        TensorView::new(dtype, shape, &tensor.bytes).map(|view| (name, view)).map_err(io::Error::other)
    };
    let views = tensors.into_iter().map(view).collect::<io::Result<Vec<_>>>()?;
    let metadata = Some(paired).filter(|paired| !paired.is_empty());
    std::fs::write(path, safetensors::serialize(views, metadata).map_err(io::Error::other)?)
}

pub fn load(path: &Path) -> io::Result<BTreeMap<String, HostTensor>> {
    let bytes = std::fs::read(path)?;
    let (_, header) = SafeTensors::read_metadata(&bytes).map_err(io::Error::other)?;
    let own = |(name, view): (String, TensorView<'_>)| {
        let (dtype, shape) = match (header.metadata().as_ref().and_then(|all| all.get(&name)), view.shape()) {
            (Some(noted), [shape @ .., 2]) if *noted == DType::C128.to_string() => (Some(DType::C128), shape),
            (_, shape) => (DType::from_name(&view.dtype().to_string()), shape),
        };
        let dtype =
            dtype.ok_or_else(|| io::Error::other(format!("`{name}` has the dtype {}", view.dtype())))?;
        Ok((name, HostTensor { dtype, shape: shape.into(), bytes: view.data().into() }))
    };
    SafeTensors::deserialize(&bytes).map_err(io::Error::other)?.tensors().into_iter().map(own).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_dtype_comes_back_bit_for_bit() {
        let tensor = |&dtype: &DType| {
            let shape = vec![1, if dtype.is_complex() { 2 } else { 4 }];
            (dtype.to_string(), HostTensor::from_values(dtype, shape, [0.1, f32::NAN, -0.0, 2.0]))
        };
        let tensors: BTreeMap<_, _> = DType::ALL.iter().map(tensor).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        save(file.path(), &tensors).unwrap();
        assert_eq!(load(file.path()).unwrap(), tensors);
    }
}
