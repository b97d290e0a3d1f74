"""Real programs in which nothing is wrong. Each prints a digest of its results and of its random state.

python healthy.py NAME DTYPE [ROUNDS]
"""

from __future__ import annotations

import hashlib
import sys
from typing import Any, Callable, Iterator

import torch
from torch import nn

TEXTS = ["The old lighthouse keeper climbed the stairs and", "Rain."]
Results = Iterator[Any]


def pretrained(kind: str, name: str, dtype: Any, **more: Any) -> Any:
    import transformers

    return getattr(transformers, kind).from_pretrained(name, dtype=dtype, **more)


def tokens(name: str, side: str = "right") -> Any:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name, padding_side=side)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer(TEXTS, padding=True, return_tensors="pt")


def steps(model: Any, loss: Callable[[], Any], optimiser: Any) -> Results:
    model.train()
    while True:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        yield value


def gpt2_generation(dtype: Any) -> Results:
    model = pretrained("AutoModelForCausalLM", "distilbert/distilgpt2", dtype)
    given = tokens("distilbert/distilgpt2", "left")
    while True:
        yield model.generate(**given, max_new_tokens=6, do_sample=True, top_p=0.9, pad_token_id=0)


def t5_beam_search(dtype: Any) -> Results:
    model = pretrained("AutoModelForSeq2SeqLM", "google-t5/t5-small", dtype)
    given = tokens("google-t5/t5-small")
    while True:
        yield model.generate(**given, max_new_tokens=4, num_beams=2)


def bert_training(dtype: Any) -> Results:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model, given = pretrained("AutoModelForSequenceClassification", name, dtype), tokens(name)
    # The usual epsilon is zero in f16.
    optimiser = torch.optim.AdamW(model.parameters(), 1e-5, eps=1e-4)
    return steps(model, lambda: model(**given, labels=torch.tensor([0, 1])).loss, optimiser)


def resnet(dtype: Any) -> Results:
    model = pretrained("AutoModelForImageClassification", "microsoft/resnet-50", dtype)
    while True:
        with torch.inference_mode():
            yield model(torch.randn(1, 3, 96, 96).to(dtype)).logits.softmax(-1).topk(5).values


def vision_transformer(dtype: Any) -> Results:
    model = pretrained("AutoModel", "facebook/dinov2-small", dtype)
    while True:
        with torch.no_grad():
            yield model(torch.randn(1, 3, 112, 112).to(dtype)).pooler_output


def stable_diffusion(dtype: Any) -> Results:
    import diffusers

    unet = diffusers.UNet2DConditionModel(
        sample_size=16,
        block_out_channels=(32, 64),
        layers_per_block=1,
        cross_attention_dim=32,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
    )
    vae = diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 2,
        up_block_types=["UpDecoderBlock2D"] * 2,
        block_out_channels=[32, 32],
    )
    scheduler = diffusers.EulerAncestralDiscreteScheduler(steps_offset=1)
    pipeline = diffusers.StableDiffusionPipeline(vae, None, None, unet, scheduler, None, None).to(dtype=dtype)
    prompt, negative = torch.randn(2, 1, 8, 32).to(dtype)
    while True:
        yield pipeline(
            prompt_embeds=prompt, negative_prompt_embeds=negative, num_inference_steps=2, output_type="pt"
        ).images


def diffusion_training(dtype: Any) -> Results:
    import diffusers

    blocks = {"down_block_types": ("DownBlock2D", "AttnDownBlock2D"), "layers_per_block": 1}
    unet = diffusers.UNet2DModel(
        block_out_channels=(32, 32), up_block_types=("AttnUpBlock2D", "UpBlock2D"), **blocks
    ).to(dtype)
    unet.enable_gradient_checkpointing()
    scheduler = diffusers.DDPMScheduler()

    def loss() -> Any:
        (images, noise), times = torch.randn(2, 2, 3, 16, 16).to(dtype), torch.randint(1000, (2,))
        return nn.functional.mse_loss(unet(scheduler.add_noise(images, noise, times), times).sample, noise)

    return steps(unet, loss, torch.optim.SGD(unet.parameters(), 1e-2, momentum=0.9))


class Pictures(torch.utils.data.Dataset):
    def __len__(self) -> int:
        return 24

    def __getitem__(self, at: int) -> Any:
        picture = torch.randint(256, (1, 3, 20, 20), dtype=torch.uint8).float() / 255
        return nn.functional.interpolate(picture, 16, mode="bilinear")[0].flip(-1).sub(0.5), at % 10


def data_loader(dtype: Any) -> Results:
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(16, 16, 3, groups=4), nn.Hardswish(), nn.AdaptiveAvgPool2d(2), nn.Flatten()]
    model = nn.Sequential(*layers, nn.Dropout(0.2), nn.Linear(64, 10)).to(dtype)
    loader = torch.utils.data.DataLoader(Pictures(), batch_size=8, shuffle=True, num_workers=2)

    def loss() -> Any:
        return sum(nn.functional.cross_entropy(model(x.to(dtype)), y, label_smoothing=0.1) for x, y in loader)

    return steps(model, loss, torch.optim.SGD(model.parameters(), 1e-2, momentum=0.9, foreach=True))


def autocast(dtype: Any) -> Results:
    layer = nn.TransformerEncoderLayer(64, 4, 128, dropout=0, activation="gelu", batch_first=True)
    model = nn.Sequential(nn.Embedding(200, 64), nn.TransformerEncoder(layer, 2), nn.Linear(64, 200))
    optimiser = torch.optim.Adam(model.parameters())
    # So large that its first steps overflow in f16, and are skipped.
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**26)
    while True:
        for words in torch.randint(200, (3, 4, 24)):
            with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
                loss = nn.functional.cross_entropy(model(words).transpose(1, 2), words)
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
        with torch.no_grad():
            yield model.eval()(words)
        model.train()


def compiled(dtype: Any) -> Results:
    layers = [nn.Linear(64, 128), nn.LayerNorm(128), nn.GELU(), nn.Linear(128, 10)]
    model = torch.compile(nn.Sequential(*layers).to(dtype))
    optimiser = torch.optim.SGD(model.parameters(), 1e-2)
    return steps(model, lambda: model(torch.randn(32, 64).to(dtype)).logsumexp(-1).mean(), optimiser)


def whisper_transcription(dtype: Any) -> Results:
    model = pretrained("AutoModelForSpeechSeq2Seq", "openai/whisper-tiny", dtype)
    while True:
        wave = torch.stft(torch.randn(480000), 400, 160, window=torch.hann_window(400), return_complex=True)
        features = wave[None, :80, :3000].abs().square().clamp(min=1e-10).log10() / 4
        yield model.generate(features.to(dtype), max_new_tokens=3, language="en")


def llama_training(dtype: Any) -> Results:
    import transformers

    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "vocab_size": 1000}
    config = transformers.LlamaConfig(num_attention_heads=8, num_key_value_heads=2, **sizes)
    model, words = transformers.LlamaForCausalLM(config).to(dtype), torch.randint(1000, (4, 48))
    optimiser = torch.optim.AdamW(model.parameters(), eps=1e-4, fused=True)
    return steps(model, lambda: model(words, labels=words).loss, optimiser)


def recurrent_speech(dtype: Any) -> Results:
    front = nn.Sequential(nn.Conv1d(20, 32, 5, 2), nn.InstanceNorm1d(32, affine=True), nn.PReLU(), nn.GLU(1))
    model = nn.ModuleList([front, nn.GRU(16, 24, bidirectional=True), nn.LSTM(48, 12, 2)]).to(dtype)

    def loss() -> Any:
        frames = front(torch.randn(4, 20, 63).to(dtype)).permute(2, 0, 1)
        scores = model[2](model[1](frames)[0])[0].float().log_softmax(-1)
        return nn.functional.ctc_loss(scores, torch.randint(1, 12, (4, 6)), [30] * 4, [6, 5, 4, 3])

    return steps(model, loss, torch.optim.RMSprop(model.parameters(), 1e-3, eps=1e-3))


if __name__ == "__main__":
    torch.manual_seed(0)
    dtype = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}[sys.argv[2]]
    results, digest = globals()[sys.argv[1]](dtype), hashlib.sha256()
    for _ in range(int(sys.argv[3]) if sys.argv[3:] else 2):
        digest.update(repr(next(results).tolist()).encode())
    digest.update(bytes(torch.get_rng_state().tolist()))
    print(digest.hexdigest())
