"""The models that the makers' package 4.0.1 names, with the configs that it has for them."""

from typing import Any

GATED, OPEN = "kyutai/pocket-tts", "kyutai/pocket-tts-without-voice-cloning"

_COMMITS = """
    00eac05ed3d16bdc3f6b5d598874019c34a89214
    08ffc58775e62aad9409511b9591c9af626270f3
    19f95fe2df36e79fbd9f10008595cc4c977a0fcc
    1e08e6a23401048648a9fdcfde2f89348215c2a7
    2dd944b099d06bb9edbd221fef138685711d9bf0
    39592ff23c9ef80098bb74895d104c26275fe2c9
    3e82814a68665eec246ff649b14c71331f955c06
    492522650173a0653b7575cdc25ae09810e5d741
    4e1e0a3e611c51c0b4ed8174fc10f32a54644303
    575d14372df89a4534bcb989870a34e77544b09f
    75cfe24e3142233bb81887fed3482e9652bb4a6e
    7f364c05d1be3faf2b234cdbe4cbb68a026d4218
    8843db76457a91db32077edf8dfcd1c0e3e755fd
    983151f13aaeab1b13c1e5e3c2c383d49a9edf3f
    a5ce31f3eba7a3b0cb9c24ba2015b098f278eaae
    a7056f505a4a8ca72d8b5fb1440071d6f1a35739
    d29db7978e464fb90cb3359ee0c69a273b9142cc
    db04f0e653473e5c7333c69686ac92b7460b0c1d
    e7205b6ee50e654a5ea19f0e9df2b0813b05e921
    e81d79e8194ad4c7ce879c87a4258ef20cbf2487
""".split()  # noqa: SIM905
# How the commits begin that hold its gated weights, its open weights and its tokenizer.
_REVISIONS = {
    "dutch": "3e82814 1e08e6a 4e1e0a3",
    "dutch_24l": "2dd944b 4e1e0a3 4e1e0a3",
    "english": "db04f0e a7056f5 00eac05",
    "english_18m_2026-10": "db04f0e a7056f5 08ffc58",
    "english_18m_refl_2026-10": "db04f0e a7056f5 08ffc58",
    "english_2026-01": "39592ff d29db79 00eac05",
    "english_2026-04": "19f95fe d29db79 00eac05",
    "english_2026-04_24l": "4925226 e81d79e 00eac05",
    "english_2026-09": "983151f e7205b6 00eac05",
    "english_2026-09_2": "7f364c0 575d143 00eac05",
    "english_2026-09_24l": "983151f e7205b6 00eac05",
    "english_2026-10": "db04f0e a7056f5 00eac05",
    "english_2m_2026-10": "db04f0e a7056f5 08ffc58",
    "english_2m_refl_2026-10": "db04f0e a7056f5 08ffc58",
    "english_7m_2026-10": "db04f0e a7056f5 08ffc58",
    "english_7m_refl_2026-10": "db04f0e a7056f5 08ffc58",
    "english_drifting_26-09": "75cfe24 a5ce31f 00eac05",
    "french": "3e82814 1e08e6a 8843db7",
    "french_24l": "3e82814 1e08e6a 8843db7",
    "german": "3e82814 1e08e6a 4e1e0a3",
    "german_24l": "2dd944b 4e1e0a3 4e1e0a3",
    "italian": "3e82814 1e08e6a 4e1e0a3",
    "italian_24l": "3e82814 1e08e6a 4e1e0a3",
    "portuguese": "3e82814 1e08e6a 4e1e0a3",
    "portuguese_24l": "2dd944b 4e1e0a3 4e1e0a3",
    "spanish": "3e82814 1e08e6a 4e1e0a3",
    "spanish_24l": "2dd944b 4e1e0a3 4e1e0a3",
}
NAMES = tuple(_REVISIONS)
# Where a model has no tokenizer in its own folder.
_TOKENIZER_FOLDERS = {
    "english_2026-01": "",
    **dict.fromkeys(
        ["english_2026-09_2", "english_2026-10", "english_drifting_26-09"],
        "languages/english_2026-09/",
    ),
}
# Each language's tag, its default voice, and the characters that its models hear as commas.
LANGUAGES = {
    "english": ("en", "alba", ""),
    "dutch": ("nl", "daan", "–"),
    "french": ("fr", "estelle", "–:"),
    "german": ("de", "juergen", "–—"),
    "italian": ("it", "giovanni", "–"),
    "portuguese": ("pt", "rafael", "–"),
    "spanish": ("es", "lola", "–"),
}
# For each small model: its transformer, its head, and its decoder's filters and layers.
_SMALL: dict[str, tuple[dict[str, int], dict[str, Any], int, int]] = {
    "18m": ({"d_model": 512, "num_heads": 8}, {"dim": 192, "type": "drifting"}, 32, 12),
    "7m": (
        {"d_model": 224, "num_heads": 8, "attn_dim": 512, "num_kv_heads": 2},
        {"dim": 192, "type": "drifting"},
        32,
        12,
    ),
    "2m": (
        {"d_model": 112, "num_heads": 3, "attn_dim": 192, "num_kv_heads": 1, "dim_feedforward": 96},
        {"dim": 64, "type": "pointwise"},
        24,
        4,
    ),
}
_TEXT_RANKS = {"7m": 64, "2m": 32}


def commit(beginning: str) -> str:
    return next(each for each in _COMMITS if each.startswith(beginning))


VOICES_REVISION = commit("a7056f5")


def language_of(name: str) -> str:
    return name.partition("_")[0]


def small_size(name: str) -> str | None:
    return next((size for size in _SMALL if size in name.split("_")), None)


def published_config(name: str) -> dict[str, Any]:
    gated, unlocked, tokenizer = map(commit, _REVISIONS[name].split())
    language, small, is_first = language_of(name), small_size(name), name == "english_2026-01"
    folder = f"languages/{name}/"
    file = _TOKENIZER_FOLDERS.get(name, folder) + f"tokenizer.{'model' if small else 'json'}"
    generator: dict[str, Any] = {
        "insert_bos_before_voice": not is_first,
        "flow": {"dim": 512, "depth": 6, "type": "drifting" if "drifting" in name else "lsd"},
        "transformer": {
            "d_model": 1024,
            "num_heads": 16,
            "num_layers": 24 if name.endswith("_24l") else 6,
            "hidden_scale": 4,
            "max_period": 10_000,
        },
        "lookup_table": {
            "n_bins": 4000,
            "tokenizer": "sentencepiece" if small else "tokenizers",
            "tokenizer_path": f"hf://{OPEN}/{file}@{tokenizer}",
            "rank": _TEXT_RANKS.get(small or ""),
        },
    }
    mimi = {
        "sample_rate": 24_000,
        "frame_rate": 12.5,
        "inner_dim": 512 if is_first else 32,
        "seanet": _seanet(512, filters=64, kernel=7),
        "transformer": _transformer(512, heads=8, layers=2, window=250, inner=2048),
        "quantizer": {"dimension": 32, "output_dimension": 128 if small else 512},
    }
    if small:
        transformer, head, filters, layers = _SMALL[small]
        generator["transformer"] |= {"num_layers": 8, "hidden_scale": 1, **transformer}
        generator |= {"flow": {"depth": 4, **head}, "z_dim": 64}
        mimi["decoder_seanet"] = _seanet(128, filters, kernel=3)
        mimi["decoder_transformer"] = _transformer(128, 4, layers, window=50, inner=384)
    dropped = "" if language == "english" else '"“”„«»()[]' + "¡¿" * (language == "spanish")
    commas = "–—" if small else LANGUAGES[language][2]
    replaced = dict.fromkeys("’‘", "'") | dict.fromkeys(dropped, "") | dict.fromkeys(commas, ",")
    return {
        "weights_path": f"hf://{GATED}/{folder}model.safetensors@{gated}",
        "weights_path_without_voice_cloning": f"hf://{OPEN}/{folder}model.safetensors@{unlocked}",
        "flow_lm": generator,
        "mimi": mimi,
        "replace_characters": replaced,
        "remove_semicolons": language in ("french", "german"),
        "pad_with_spaces_for_short_inputs": is_first,
        "default_eos_threshold": -1.0 if small else -4.0,
    }


def _seanet(width: int, filters: int, kernel: int) -> dict[str, Any]:
    sizes = {"dimension": width, "n_filters": filters, "kernel_size": kernel, "ratios": (6, 5, 4)}
    blocks = {"n_residual_layers": 1, "residual_kernel_size": 3, "dilation_base": 2, "compress": 2}
    return {**sizes, **blocks, "channels": 1, "last_kernel_size": 3, "pad_mode": "constant"}


def _transformer(width: int, heads: int, layers: int, window: int, inner: int) -> dict[str, Any]:
    widths = {"d_model": width, "input_dimension": width, "output_dimensions": (width,)}
    sizes = {"num_heads": heads, "num_layers": layers, "context": window, "dim_feedforward": inner}
    return {**widths, **sizes, "layer_scale": 0.01}
