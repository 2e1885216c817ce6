"""Higgs checkpoints of seeded weights in the published layouts, and references to run on them."""

import json

import torch
from safetensors.torch import load_file, save_file
from seeded_codec import import_torchaudio, seeded_codec, write_codec
from seeded_tokenizer import write_tokenizer
from tokenizers import Tokenizer

CODEBOOKS, CLASSES, BEGIN, END = 8, 1026, 1024, 1025
LOOK_AHEAD = 10  # frames that the codec reads past a sample
TEXT_EMBEDDING = "tied.embedding.text_embedding.weight"
AUDIO_EMBEDDING = "tied.embedding.modality_embeddings.0.embedding.weight"

SMALL = {
    "vocab_size": 300,
    "hidden_size": 48,
    "intermediate_size": 80,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 16,
}
FULL_V3 = {
    "vocab_size": 151936,
    "hidden_size": 2560,
    "intermediate_size": 9728,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
}
V3_TOKENS = [
    *("tts", "audio", "audio_end", "text", "ref_audio", "ref_text", "emotion:awe", "sfx:sigh"),
    *(f"prosody:speed_{speed}" for speed in ("very_slow", "slow", "fast", "very_fast")),
    *("emotion:fear", "style:whispering", "prosody:pitch_low", "prosody:pause"),
]
V2_TOKENS = [
    *("begin_of_text", "start_header_id", "end_header_id", "eot_id"),
    *("audio_eos", "audio_out_bos", "reserved_special_token_6", "AUDIO_OUT"),
    *("scene_desc_start", "scene_desc_end"),
]


def write_v3(folder, sizes=SMALL, *, ending=0.0, device="cpu", dtype=torch.float32):
    """``ending`` scales the logit that ends the audio: at 0 the model never stops."""
    import_torchaudio()
    from transformers import Qwen3Config, Qwen3Model

    config = Qwen3Config(**sizes, rope_parameters={"rope_type": "default", "rope_theta": 1e6})
    with torch.device("meta"):
        shapes = {f"body.{k}": v.shape for k, v in Qwen3Model(config).state_dict().items()}
    shapes[TEXT_EMBEDDING] = shapes.pop("body.embed_tokens.weight")
    shapes[AUDIO_EMBEDDING] = (CODEBOOKS * CLASSES, config.hidden_size)
    tensors = _seeded(shapes, device, dtype)
    tensors[AUDIO_EMBEDDING][END] *= ending
    for name, tensor in seeded_codec(full_size=sizes == FULL_V3).state_dict().items():
        tensors[f"tied.embedding.modality_embeddings.0.model.{name}"] = tensor.to(dtype)
    save_file(tensors, folder / "model.safetensors")
    published = {
        "model_type": "higgs_multimodal_qwen3",
        "text_config": config.to_dict(),
        "audio_encoder_config": {"num_codebooks": CODEBOOKS, "vocab_size": CLASSES},
    }
    (folder / "config.json").write_text(json.dumps(published))
    write_tokenizer(folder, [f"<|{name}|>" for name in V3_TOKENS])
    return folder


def write_v2(folder, sizes=SMALL, *, ending=0.0, device="cpu", dtype=torch.float32):
    """Write several shards and the codec's subfolder. Return transformers' model."""
    import_torchaudio()
    from transformers import HiggsAudioV2Config, HiggsAudioV2ForConditionalGeneration

    token = write_tokenizer(folder, [f"<|{name}|>" for name in V2_TOKENS]).token_to_id
    config = HiggsAudioV2Config(
        **sizes,
        codebook_size=CLASSES,
        audio_token_id=token("<|AUDIO_OUT|>"),
        audio_bos_token_id=token("<|audio_out_bos|>"),
        audio_delay_token_id=token("<|reserved_special_token_6|>"),
        eos_token_id=token("<|eot_id|>"),
        pad_token_id=sizes["vocab_size"] - 1,
    )
    model = HiggsAudioV2ForConditionalGeneration(config).eval()
    tensors = _seeded({k: v.shape for k, v in model.state_dict().items()}, device, dtype)
    tensors["audio_lm_head.weight"][END::CLASSES] *= ending
    model.load_state_dict(tensors)
    model.save_pretrained(folder, max_shard_size="2MB")
    write_codec(seeded_codec(), folder / "audio_tokenizer")
    return model


def heard(frames):
    """A segment's frames, less the repeats of the last that only the decoder gets."""
    assert frames[-LOOK_AHEAD:] == [frames[-LOOK_AHEAD - 1]] * LOOK_AHEAD
    return frames[:-LOOK_AHEAD]


def one_shot(codec, frames):
    """Decode as if the last frame went on for ever, and fade the last 50 ms."""
    samples = codec.decode(torch.tensor(frames + frames[-1:] * 32).T)[: 960 * len(frames)].numpy()
    ramp = (torch.arange(1200).flip(0) / 1200).numpy()[-len(samples) :]
    samples[-1200:] *= ramp
    return samples


def _seeded(shapes, device, dtype):
    """Each product keeps its input's scale, so every layer and position bears on the logits."""
    generator = torch.Generator(device).manual_seed(0)
    tensors = {}
    for name, shape in shapes.items():
        mean, spread = (1, 0.1) if len(shape) == 1 else (0, shape[1] ** -0.5)
        if "mlp.down_proj" in name and shape[0] == SMALL["hidden_size"]:
            spread *= 4  # or two layers hand the tied head its own input, and codes get stuck
        tensor = torch.empty(shape, device=device).normal_(mean, spread, generator=generator)
        tensors[name] = tensor.to(dtype)
    return tensors


class V3Reference:
    """transformers' Qwen3, with no cache and nothing of Legato's."""

    def __init__(self, folder, device="cpu", dtype=torch.float32):
        from transformers import Qwen3Config, Qwen3Model

        tensors = load_file(folder / "model.safetensors", str(device))
        body = {k.removeprefix("body."): v for k, v in tensors.items() if k.startswith("body.")}
        config = Qwen3Config(**json.loads((folder / "config.json").read_text())["text_config"])
        with torch.device("meta"):
            self.body = Qwen3Model(config).eval()
        body["embed_tokens.weight"] = tensors[TEXT_EMBEDDING]
        self.body.load_state_dict({k: v.to(dtype) for k, v in body.items()}, assign=True)
        self.body.rotary_emb = type(self.body.rotary_emb)(config).to(device)
        self._audio = tensors[AUDIO_EMBEDDING].to(dtype).view(CODEBOOKS, CLASSES, -1)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

    @torch.no_grad()
    def logits(self, *parts, last=1):
        """Parts are text, with its special tokens, or lists of rows: [last, 8, 1026]."""
        x = torch.cat([self._embed(part) for part in parts if len(part)])
        hidden = self.body(inputs_embeds=x[None], use_cache=False).last_hidden_state[0]
        return torch.einsum("th,cvh->tcv", hidden[-last:], self._audio).float().cpu()

    def _embed(self, part):
        if isinstance(part, str):
            return self.body.embed_tokens.weight[self._tokenizer.encode(part).ids]
        return self._audio[torch.arange(CODEBOOKS), torch.as_tensor(part)].sum(1)
