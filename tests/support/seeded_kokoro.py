"""Seeded Kokoro checkpoints in the hub's layout. They take the real one's time but do not speak.

The graph has only the nodes that name the tensors, so it cannot be run.
"""

import json
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

SYMBOLS = (
    '$;:,.!?—…"()“” \u0303ʣʥʦʨAIOQSTWYᵊabcdefhijklmnopqrstuvwxyzɑɐɒæβɔɕçɖðʤəɚɛɜɟɡɥɨɪʝŋɳɲ'
    "øθœɹɾʁɽʂʃʈʧʊʋʌɣʎʒʔˈˌːʰʲᵻ"
)
VOICES = "af_heart af_bella af_sky bf_emma ef_dora ff_siwis hf_alpha if_sara pf_dora jf_alpha"


class Sizes(NamedTuple):
    embedding: int = 128
    albert: int = 768
    feedforward: int = 2048
    hidden: int = 512
    style: int = 128
    blocks: int = 1024
    reminder: int = 64
    generator: int = 512


FULL, SMALL = Sizes(), Sizes(16, 64, 40, 32, 8, 48, 6, 72)


class _Writer:
    def __init__(self, sizes, seed):
        self.sizes, self.random = sizes, np.random.default_rng(seed)
        self.nodes, self.tensors = [], []

    def tensor(self, name, *shape, scale=0.1, mean=0.0, named=True):
        values = self.random.standard_normal(shape, np.float32) * np.float32(scale) + mean
        prefix = "decoder." if name.startswith("decoder") else "encoder."
        stored = prefix + name if named else f"onnx::{len(self.tensors)}"
        self.tensors.append(numpy_helper.from_array(values.astype(np.float32), stored))
        return stored

    def node(self, kind, name, *inputs):
        path = name.removeprefix("predictor.").replace(".", "/")
        path = name.replace(".", "/") if "lstm" in name else path
        self.nodes.append(helper.make_node(kind, inputs, [f"{name}/{kind}"], f"/x/{path}/{kind}"))
        return f"{name}/{kind}"

    def conv(self, name, out, depth, taps, *, bias=True, gain=1.0, mean=0.0, transposed=False):
        shape = (depth, out, taps) if transposed else (out, depth, taps)
        weight = self.tensor(name, *shape, scale=gain / (depth * taps) ** 0.5, named=False)
        biases = [self.tensor(f"{name}.bias", out, mean=mean)] if bias else []
        self.node("ConvTranspose" if transposed else "Conv", name, "x", weight, *biases)

    def linear(self, name, out, depth, *, gain=1.0, mean=0.0):
        weight = self.tensor(name, depth, out, scale=gain / depth**0.5, named=False)
        product = self.node("MatMul", name, "x", weight)
        self.node("Add", name, self.tensor(f"{name}.bias", out, mean=mean), product)

    def norm(self, name, width, names=("weight", "bias")):
        self.tensor(f"{name}.{names[0]}", width, mean=1.0)
        self.tensor(f"{name}.{names[1]}", width)

    def styled(self, name, width):
        self.tensor(f"{name}.fc.weight", 2 * width, self.sizes.style, scale=self.sizes.style**-0.5)
        self.tensor(f"{name}.fc.bias", 2 * width)

    def lstm(self, name, depth):
        width = self.sizes.hidden // 2
        shapes = (2, 4 * width, depth), (2, 4 * width, width), (2, 8 * width)
        tensors = [self.tensor(name, *shape, scale=depth**-0.5, named=False) for shape in shapes]
        self.node("LSTM", name, "x", *tensors)

    def block(self, name, depth, out, *, doubles=False):
        self.styled(f"{name}.norm1", depth)
        self.styled(f"{name}.norm2", out)
        self.conv(f"{name}.conv1", out, depth, 3)
        self.conv(f"{name}.conv2", out, out, 3)
        if depth != out:
            self.conv(f"{name}.conv1x1", out, depth, 1, bias=False)
        if doubles:
            self.conv(f"{name}.pool", depth, 1, 3)

    def stack(self, name, width, taps):
        for half, n in ((half, n) for half in (1, 2) for n in range(3)):
            self.styled(f"{name}.adain{half}.{n}", width)
            self.tensor(f"{name}.alpha{half}.{n}", 1, width, 1, mean=1.0)
            self.conv(f"{name}.convs{half}.{n}", width, width, taps, gain=0.5)

    def albert(self):
        s, layer = self.sizes, "bert.encoder.albert_layer_groups.0.albert_layers.0"
        for name, rows in ("word", 178), ("position", 512), ("token_type", 2):
            self.tensor(f"bert.embeddings.{name}_embeddings.weight", rows, s.embedding)
        self.norm("bert.embeddings.LayerNorm", s.embedding)
        self.linear("bert.encoder.embedding_hidden_mapping_in", s.albert, s.embedding)
        for name in "query", "key", "value", "dense":
            self.linear(f"{layer}.attention.{name}", s.albert, s.albert, gain=0.5)
        self.linear(f"{layer}.ffn", s.feedforward, s.albert)
        self.linear(f"{layer}.ffn_output", s.albert, s.feedforward, gain=0.5)
        self.norm(f"{layer}.attention.LayerNorm", s.albert)
        self.norm(f"{layer}.full_layer_layer_norm", s.albert)
        self.linear("bert_encoder", s.hidden, s.albert)

    def prosody(self):
        hidden, styled = self.sizes.hidden, self.sizes.hidden + self.sizes.style
        self.tensor("text_encoder.embedding.weight", 178, hidden, scale=1.0)
        for n in range(3):
            self.conv(f"text_encoder.cnn.{n}.0", hidden, hidden, 5)
            self.norm(f"text_encoder.cnn.{n}.1", hidden, ("gamma", "beta"))
            self.lstm(f"predictor.text_encoder.lstms.{2 * n}", styled)
            self.styled(f"predictor.text_encoder.lstms.{2 * n + 1}", hidden)
        self.lstm("text_encoder.lstm", hidden)
        self.lstm("predictor.lstm", styled)
        self.lstm("predictor.shared", styled)
        # As with the real weights: about 2.6 frames a phoneme, and a pitch near 180 Hz.
        self.linear("predictor.duration_proj.linear_layer", 50, hidden, gain=2.0, mean=-3.0)
        for curve, gain, mean in ("F0", 20.0, 180.0), ("N", 1.0, 5.0):
            self.block(f"predictor.{curve}.0", hidden, hidden)
            self.block(f"predictor.{curve}.1", hidden, hidden // 2, doubles=True)
            self.block(f"predictor.{curve}.2", hidden // 2, hidden // 2)
            self.conv(f"predictor.{curve}_proj", 1, hidden // 2, 1, gain=gain, mean=mean)
            self.conv(f"decoder.{curve}_conv", 1, 1, 3, gain=0.1)

    def vocoder(self):
        s, name = self.sizes, "decoder.generator"
        self.block("decoder.encode", s.hidden + 2, s.blocks)
        self.conv("decoder.asr_res.0", s.reminder, s.hidden, 1)
        for n, out in enumerate([s.blocks] * 3 + [s.generator]):
            self.block(f"decoder.decode.{n}", s.blocks + s.reminder + 2, out, doubles=n == 3)
        self.linear(f"{name}.m_source.l_linear", 1, 9)
        for n, (rise, hearing, taps) in enumerate([(20, 12, 7), (12, 1, 11)]):
            width = s.generator >> n + 1
            self.conv(f"{name}.ups.{n}", width, 2 * width, rise, transposed=True)
            self.conv(f"{name}.noise_convs.{n}", width, 22, hearing)
            self.stack(f"{name}.noise_res.{n}", width, taps)
            for number, kernel in enumerate((3, 7, 11), start=3 * n):
                self.stack(f"{name}.resblocks.{number}", width, kernel)
        self.conv(f"{name}.conv_post", 22, width, 7, gain=0.3, mean=-1.0)


def write_kokoro(folder, sizes=SMALL, seed=0):
    writer = _Writer(sizes, seed)
    writer.albert()
    writer.prosody()
    writer.vocoder()
    (folder / "onnx").mkdir(parents=True)
    graph = helper.make_graph(writer.nodes, "kokoro", [], [], writer.tensors)
    onnx.save(helper.make_model(graph), folder / "onnx" / "model.onnx")
    (folder / "config.json").write_text(json.dumps({"model_type": "style_text_to_speech_2"}))
    vocabulary = {symbol: n for n, symbol in enumerate(SYMBOLS)}
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}}))
    (folder / "voices").mkdir()
    for voice in VOICES.split():
        styles = 0.2 * writer.random.standard_normal((510, 2 * sizes.style), np.float32)
        styles.tofile(folder / "voices" / f"{voice}.bin")
    return folder
