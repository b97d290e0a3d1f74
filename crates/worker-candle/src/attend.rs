// An exported program carries this file as it is.

use candle_core::{DType, Result, Tensor};
use candle_nn::attention::{AttnMask, flash_attn};
use candle_nn::ops;

pub fn attend(q: &Tensor, k: &Tensor, v: &Tensor, causal: bool) -> Result<Tensor> {
    let (batch, heads, queries, dim) = q.dims4()?;
    let scale = 1.0 / (dim as f32).sqrt();
    if q.device().is_metal() {
        return ops::sdpa(q, k, v, None, false, scale, 1.0);
    }
    // The CPU kernel takes `[1, tokens, heads, dim]` in every dtype, so the batch joins the heads.
    let fold = |x: &Tensor| x.flatten_to(1)?.unsqueeze(0)?.transpose(1, 2);
    let attend = match q.dtype() {
        DType::F16 => flash_attn::<half::f16>,
        DType::BF16 => flash_attn::<half::bf16>,
        DType::F32 => flash_attn::<f32>,
        other => candle_core::bail!("attention does not support {other:?}"),
    };
    let mask = if causal { AttnMask::causal() } else { AttnMask::None };
    // It returns f32 whatever it is given.
    attend(&fold(q)?, &fold(k)?, &fold(v)?, scale, mask, None, None)?.to_dtype(q.dtype())?.reshape((
        batch,
        heads,
        queries,
        v.dim(3)?,
    ))
}
