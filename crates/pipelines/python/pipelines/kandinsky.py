"""Kandinsky 2.2: its prior, which is then dropped, and its decoder."""

from __future__ import annotations

import gc
import json
import string
import tempfile
from pathlib import Path
from typing import Any

import torch
from diffusers import (
    DDPMScheduler,
    KandinskyV22Pipeline,
    KandinskyV22PriorPipeline,
    PriorTransformer,
    UnCLIPScheduler,
    UNet2DConditionModel,
    VQModel,
)
from transformers import (
    CLIPTextConfig,
    CLIPTextModelWithProjection,
    CLIPTokenizer,
    CLIPVisionConfig,
    CLIPVisionModelWithProjection,
)

import faultline

from . import checks, weights

PROMPT = "a lighthouse on a rocky coast at dusk"
EMBEDDING = 32


def small_tokenizer(words: list[str]) -> Any:
    """From files, since transformers 4 takes a vocabulary in no other way."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "vocab.json").write_text(json.dumps({word: number for number, word in enumerate(words)}))
        Path(folder, "merges.txt").write_text("#version: 0.2\n")
        return CLIPTokenizer.from_pretrained(folder, model_max_length=77)


def small_prior(head: int) -> Any:
    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    words = [*letters, "<|startoftext|>", "<|endoftext|>"]
    tokenizer = small_tokenizer(words)
    clip = {"hidden_size": EMBEDDING, "projection_dim": EMBEDDING, "intermediate_size": 64}
    clip.update(num_attention_heads=2, num_hidden_layers=1)
    text = CLIPTextConfig(
        vocab_size=len(words), bos_token_id=len(letters), eos_token_id=len(letters) + 1, **clip
    )
    prior = PriorTransformer(
        num_attention_heads=2, attention_head_dim=head, num_layers=2, embedding_dim=EMBEDDING
    )
    # It starts at 0, which would make every embedding the same.
    torch.nn.init.ones_(prior.clip_std)
    return KandinskyV22PriorPipeline(
        prior=prior,
        image_encoder=CLIPVisionModelWithProjection(CLIPVisionConfig(image_size=28, patch_size=14, **clip)),
        text_encoder=CLIPTextModelWithProjection(text),
        tokenizer=tokenizer,
        scheduler=UnCLIPScheduler(
            variance_type="fixed_small_log", prediction_type="sample", clip_sample_range=10.0
        ),
        image_processor=None,
    )


def small_decoder(head: int) -> Any:
    unet = UNet2DConditionModel(
        out_channels=8,
        block_out_channels=(head, 2 * head),
        attention_head_dim=head,
        down_block_types=("ResnetDownsampleBlock2D", "SimpleCrossAttnDownBlock2D"),
        mid_block_type="UNetMidBlock2DSimpleCrossAttn",
        up_block_types=("SimpleCrossAttnUpBlock2D", "ResnetUpsampleBlock2D"),
        layers_per_block=1,
        norm_num_groups=4,
        resnet_time_scale_shift="scale_shift",
        addition_embed_type="image",
        encoder_hid_dim_type="image_proj",
        encoder_hid_dim=EMBEDDING,
        cross_attention_dim=EMBEDDING,
    )
    # Its spatial norm always has 32 groups.
    movq = VQModel(
        block_out_channels=(32,) * 4,
        down_block_types=("DownEncoderBlock2D",) * 3 + ("AttnDownEncoderBlock2D",),
        up_block_types=("AttnUpDecoderBlock2D",) + ("UpDecoderBlock2D",) * 3,
        latent_channels=4,
        vq_embed_dim=4,
        norm_type="spatial",
    )
    scheduler = DDPMScheduler(
        beta_start=0.00085, beta_end=0.012, variance_type="learned_range", clip_sample_range=2.0
    )
    return KandinskyV22Pipeline(unet=unet, scheduler=scheduler, movq=movq)


def embed(prior: Any, steps: int) -> Any:
    """The picture's embedding, and the negative one."""
    with checks.same_noise():
        return torch.cat(prior(PROMPT, num_inference_steps=steps, return_dict=False))


def decode(decoder: Any, embeddings: Any, side: int, steps: int) -> Any:
    wanted, unwanted = embeddings.to(decoder.unet.device, decoder.unet.dtype).chunk(2)
    with checks.same_noise():
        made = decoder(wanted, unwanted, side, side, num_inference_steps=steps, output_type="pt")
    return made.images.cpu()


def main(head: int, side: int, steps: int, with_prior: bool, empty_cache: bool) -> None:
    # Both are needed, so a missing one is named before the other is loaded.
    for kind in (KandinskyV22PriorPipeline, KandinskyV22Pipeline):
        weights.choose(kind)
    if with_prior:
        prior = weights.load(KandinskyV22PriorPipeline, lambda: small_prior(head))
        faultline.sample("loaded")
        with checks.timed(prior.prior, "prior"):
            embeddings = embed(prior, steps)
        del prior
        gc.collect()
        faultline.sample("freed")
    if empty_cache:
        faultline.empty_cache()
    decoder = weights.load(KandinskyV22Pipeline, lambda: small_decoder(head))
    faultline.sample("loaded")
    if not with_prior:
        with checks.same_noise():
            embeddings = torch.randn(2, decoder.unet.config.encoder_hid_dim)
    with checks.timed(decoder.unet, "decoder"):
        picture = decode(decoder, embeddings, side, steps)
    faultline.measured()
    checks.check("picture", checks.parts(decoder), lambda: decode(decoder, embeddings, side, steps), picture)
    if with_prior and not empty_cache:
        faultline.empty_cache()
        again = weights.load(KandinskyV22PriorPipeline, lambda: small_prior(head))
        checks.check("embeddings", checks.parts(again), lambda: embed(again, steps), embeddings)
