"""Stable Diffusion XL: its real architecture, narrow and shallow unless the user gives a model."""

from __future__ import annotations

from typing import Any

import torch
from diffusers import AutoencoderKL, EulerDiscreteScheduler, StableDiffusionXLPipeline, UNet2DConditionModel
from diffusers.models import attention_processor

import faultline

from . import checks, weights

PROMPT = "a lighthouse on a rocky coast at dusk"
TEXT_WIDTH = 32


def small(head: int) -> Any:
    """As in SDXL, a latent is an eighth of the picture, and attention starts at half of that."""
    unet = UNet2DConditionModel(
        sample_size=128,
        block_out_channels=(head // 2, head, 2 * head),
        attention_head_dim=(1, 1, 2),
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        norm_num_groups=4,
        use_linear_projection=True,
        cross_attention_dim=TEXT_WIDTH,
        addition_embed_type="text_time",
        addition_time_embed_dim=8,
        projection_class_embeddings_input_dim=TEXT_WIDTH + 6 * 8,
    )
    vae = AutoencoderKL(
        block_out_channels=(8, 8, 16, 16),
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        norm_num_groups=4,
        force_upcast=False,
    )
    scheduler = EulerDiscreteScheduler(
        beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", timestep_spacing="leading"
    )
    absent = dict.fromkeys(("text_encoder", "text_encoder_2", "tokenizer", "tokenizer_2"))
    return StableDiffusionXLPipeline(vae=vae, unet=unet, scheduler=scheduler, add_watermarker=False, **absent)


def load(head: int, processor: str = "sdpa") -> Any:
    pipeline = weights.load(StableDiffusionXLPipeline, lambda: small(head))
    if processor == "sliced":
        pipeline.unet.set_attention_slice("max")
    elif processor == "bmm":
        pipeline.unet.set_attn_processor(attention_processor.AttnProcessor())
    else:
        pipeline.unet.set_attn_processor(attention_processor.AttnProcessor2_0())
    return pipeline


def conditioning(pipeline: Any) -> dict[str, Any]:
    """The prompt; without a text encoder, seeded embeddings in its place."""
    if pipeline.text_encoder_2 is not None:
        return {"prompt": PROMPT}
    config, place = pipeline.unet.config, {"device": pipeline.unet.device, "dtype": pipeline.unet.dtype}
    pooled = config.projection_class_embeddings_input_dim - 6 * config.addition_time_embed_dim
    shapes = {"prompt_embeds": (1, 77, config.cross_attention_dim), "pooled_prompt_embeds": (1, pooled)}
    return {
        f"{sign}{name}": torch.randn(shape, **place)
        for name, shape in shapes.items()
        for sign in ("", "negative_")
    }


def generate(pipeline: Any, size: tuple[int, int], steps: int, brief: bool) -> Any:
    """`brief` leaves out guidance, which halves the batch, and the decoder."""
    with checks.same_noise():
        made = pipeline(
            width=size[0],
            height=size[1],
            num_inference_steps=steps,
            guidance_scale=1.0 if brief else 5.0,
            output_type="latent" if brief else "pt",
            **conditioning(pipeline),
        )
    return made.images.cpu()


def check(pipeline: Any, size: tuple[int, int], steps: int, brief: bool, picture: Any) -> None:
    faultline.measured()
    checks.check("picture", checks.parts(pipeline), lambda: generate(pipeline, size, steps, brief), picture)


def main(head: int, processor: str, size: tuple[int, int], steps: int, brief: bool) -> None:
    pipeline, brief = load(head, processor), brief and not faultline.models()
    with checks.timed(pipeline.unet, "unet"):
        picture = generate(pipeline, size, steps, brief)
    check(pipeline, size, steps, brief, picture)
