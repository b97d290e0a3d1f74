//! What a worker returns for a job of many programs.
//!
//! It sends a `step` event before its first program, and then one about every [`BEAT`]. After each, it appends to
//! [`FILE`] in the job's folder: for every tensor read, a line of the read's index, the dtype and the
//! shape, and then the raw bytes; and last, a line of JSON with its failure or `null`.

use std::io::{self, Write};

use faultline_program::{DType, HostTensor};

use crate::Failure;

pub const FILE: &str = "answers";
/// An event for every program would wake the runner so often that both slow down.
pub const BEAT: std::time::Duration = std::time::Duration::from_millis(50);

/// Each tensor with the index of its `read` step.
pub type Reads = Vec<(usize, HostTensor)>;

pub fn write(file: &mut impl Write, answer: &Result<Reads, Failure>) -> io::Result<()> {
    let mut bytes = Vec::new();
    for (read, tensor) in answer.iter().flatten() {
        let shape: String = tensor.shape.iter().map(|size| format!(" {size}")).collect();
        writeln!(bytes, "{read} {}{shape}", tensor.dtype)?;
        bytes.extend(&tensor.bytes);
    }
    writeln!(bytes, "{}", serde_json::json!(answer.as_ref().err()))?;
    file.write_all(&bytes)
}

/// The answers that are whole. A crash may have cut the last one short.
pub fn parse(mut bytes: &[u8]) -> Vec<Result<Reads, Failure>> {
    std::iter::from_fn(|| answer(&mut bytes)).collect()
}

fn answer(bytes: &mut &[u8]) -> Option<Result<Reads, Failure>> {
    let mut reads = Vec::new();
    loop {
        let line = bytes.split_off(..=bytes.iter().position(|&byte| byte == b'\n')?)?;
        if !line[0].is_ascii_digit() {
            return Some(serde_json::from_slice::<Option<Failure>>(line).ok()?.map_or(Ok(reads), Err));
        }
        let mut words = str::from_utf8(line).ok()?.split_whitespace();
        let (read, dtype) = (words.next()?.parse().ok()?, DType::from_name(words.next()?)?);
        let shape: Vec<usize> = words.map(|size| size.parse().ok()).collect::<Option<_>>()?;
        let size = shape.iter().try_fold(dtype.bytes(), |size, &more| size.checked_mul(more))?;
        reads.push((read, HostTensor { dtype, shape, bytes: bytes.split_off(..size)?.to_vec() }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_cut_anywhere_gives_its_whole_answers() {
        let tensor = HostTensor { dtype: DType::F16, shape: vec![1, 2], bytes: b"\n1\nn".to_vec() };
        let answers = [Ok(vec![(3, tensor)]), Err(Failure::Error("two\nlines".into())), Ok(Vec::new())];
        let (mut bytes, mut ends) = (Vec::new(), Vec::new());
        for answer in &answers {
            write(&mut bytes, answer).unwrap();
            ends.push(bytes.len());
        }
        for cut in 0..=bytes.len() {
            assert_eq!(parse(&bytes[..cut]), answers[..ends.iter().filter(|&&end| end <= cut).count()]);
        }
    }
}
