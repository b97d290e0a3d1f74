//! An input as Python that makes the very values that a run had.

use faultline_program::{DType, Fill, HostTensor, Input};
use faultline_worker_torch::spelling::{dtype, number};

/// Up to so many values are written as numbers, and more as their bytes.
const MOST_NUMBERS: usize = 512;

fn given(tensor: &HostTensor, shape: &str) -> String {
    let (size, own) = (tensor.dtype.bytes(), dtype(tensor.dtype));
    let count = tensor.bytes.len() / size;
    let repeats = |period: &usize| {
        tensor.bytes.chunks(period * size).all(|part| *part == tensor.bytes[..period * size])
    };
    let Some(period) = (1..=count.min(MOST_NUMBERS)).find(repeats).or((count == 0).then_some(0)) else {
        let bytes: String = tensor.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        return format!("torch.frombuffer(bytearray.fromhex(\"{bytes}\"), dtype={own}).view({shape})");
    };
    let once =
        HostTensor { dtype: tensor.dtype, shape: vec![period], bytes: tensor.bytes[..period * size].into() };
    let numbers: Vec<String> = match once.to_i64() {
        Some(whole) => whole.iter().map(i64::to_string).collect(),
        None if once.dtype.is_complex() => once
            .to_f64()
            .chunks(2)
            .map(|own| format!("complex({}, {})", number(own[0]), number(own[1])))
            .collect(),
        None => once.to_f64().into_iter().map(number).collect(),
    };
    let times = if period < count { format!(" * {}", count / period) } else { String::new() };
    format!("torch.tensor([{}]{times}, dtype={own}).view({shape})", numbers.join(", "))
}

/// Of an input that has no constant fill. With `torchs_numbers` it takes those, which need no scratch space.
pub fn on_the_host(input: &Input, shape: &str, seed: u64, torchs_numbers: bool) -> String {
    if let Some(own) = &input.given {
        return given(&own.tensor, shape);
    }
    let is_drawn = !matches!(input.fill, Fill::Ramp { .. } | Fill::Window { .. });
    let in_pairs = input.dtype.is_complex() && is_drawn;
    let (shape, seed) =
        (if in_pairs { format!("[2, *{shape}]") } else { shape.into() }, input.stream_seed(seed));
    let [normal, uniform] = if torchs_numbers {
        ["randn", "rand"].map(|draw| format!("torch.{draw}({shape}, generator=seeded({}))", seed % 1_000_000))
    } else {
        [format!("normal({}, {shape})", seed as i64), format!("uniform({}, {shape})[0]", seed as i64)]
    };
    let values = match input.fill {
        Fill::Normal { mean: 0.0, std: 1.0 } => normal,
        Fill::Normal { mean, std } => format!("({} + {} * {normal})", number(mean), number(std)),
        Fill::Uniform { low, high } => format!("({} + {} * {uniform})", number(low), number(high - low)),
        Fill::Ramp { start, step } => format!(
            "({} + {} * torch.arange(torch.Size({shape}).numel()).double()).view({shape})",
            number(start),
            number(step)
        ),
        Fill::Window { before, after } => format!("torch.ones({shape}).tril({after}).triu(-{before}).log()"),
        Fill::Spiked { every, with } => format!(
            "{normal}.masked_fill(torch.arange(1, torch.Size({shape}).numel() + 1).view({shape}) % {every} == 0, {})",
            number(with.value().into())
        ),
        fill => unreachable!("scripts lack the fill {fill:?}"),
    };
    let rounded = match input.dtype {
        _ if in_pairs => format!("torch.complex(*{values})"),
        DType::Bool => format!("({values} >= 0.5)"),
        own if own.is_exact() => {
            format!(
                "{values}.round().clamp({}, {})",
                number(own.nearest(f64::MIN)),
                number(own.nearest(f64::MAX))
            )
        }
        own if DType::FLOATS.contains(&own) => format!("{values}.float()"),
        _ => values,
    };
    format!("{rounded}.to({})", dtype(input.dtype))
}
