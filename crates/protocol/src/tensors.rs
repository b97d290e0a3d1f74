//! Tensors travel as safetensors files.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use faultline_program::{DType, HostTensor};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

const DTYPES: [(DType, Dtype); 3] =
    [(DType::F32, Dtype::F32), (DType::F16, Dtype::F16), (DType::Bf16, Dtype::BF16)];

pub fn save<'a>(
    path: &Path,
    tensors: impl IntoIterator<Item = (&'a String, &'a HostTensor)>,
) -> io::Result<()> {
    let view = |(name, tensor): (&'a String, &'a HostTensor)| {
        let (_, dtype) =
            DTYPES.into_iter().find(|(own, _)| *own == tensor.dtype).expect("every dtype is listed");
        TensorView::new(dtype, tensor.shape.clone(), &tensor.bytes).map(|view| (name, view))
    };
    let views = tensors.into_iter().map(view).collect::<Result<Vec<_>, _>>().map_err(io::Error::other)?;
    std::fs::write(path, safetensors::serialize(views, None).map_err(io::Error::other)?)
}

pub fn load(path: &Path) -> io::Result<BTreeMap<String, HostTensor>> {
    let bytes = std::fs::read(path)?;
    let own = |(name, view): (String, TensorView<'_>)| {
        let known = DTYPES.into_iter().find(|(_, theirs)| *theirs == view.dtype());
        let (dtype, _) =
            known.ok_or_else(|| io::Error::other(format!("`{name}` has the dtype {}", view.dtype())))?;
        Ok((name, HostTensor { dtype, shape: view.shape().into(), bytes: view.data().into() }))
    };
    SafeTensors::deserialize(&bytes).map_err(io::Error::other)?.tensors().into_iter().map(own).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_dtype_comes_back_bit_for_bit() {
        let tensor = |dtype: DType| {
            (dtype.to_string(), HostTensor::from_values(dtype, vec![1, 3], [0.1, f32::NAN, -0.0]))
        };
        let tensors = BTreeMap::from(DType::FLOATS.map(tensor));
        let file = tempfile::NamedTempFile::new().unwrap();
        save(file.path(), &tensors).unwrap();
        assert_eq!(load(file.path()).unwrap(), tensors);
    }
}
