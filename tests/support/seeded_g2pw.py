"""G2PW's folder in the published layout, with a seeded network of the published shape."""

import functools
import json
import shutil

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FULL = {"width": 768, "layers": 12}
_VOCABULARY, _POSITIONS, _PARTS_OF_SPEECH, _HEAD = 21_128, 512, 11, 64
_SMALL_TABLES = {
    "POLYPHONIC_CHARS.txt": "好\tㄏㄠ3\n好\tㄏㄠ4\n長\tㄔㄤ2\n長\tㄓㄤ3\n",
    "MONOPHONIC_CHARS.txt": "你\tㄋㄧ3\n",
}
_SMALL_SPELLINGS = {"ㄏㄠ": "hao", "ㄔㄤ": "chang", "ㄓㄤ": "zhang", "ㄋㄧ": "ni"}


def write(folder, published=None, *, width=8, layers=1, seed=0):
    """``published`` is a folder with the real tables. Without it, they list three characters."""
    folder.mkdir(parents=True, exist_ok=True)
    if published:
        shutil.copytree(published, folder, dirs_exist_ok=True)
    else:
        for name, table in _SMALL_TABLES.items():
            (folder / name).write_text(table, "utf-8")
    spellings = _spellings() if published else _SMALL_SPELLINGS
    (folder / "bopomofo_to_pinyin_wo_tune_dict.json").write_text(json.dumps(spellings))
    (folder / "char_bopomofo_dict.json").write_text("{}")
    rows = [line.split() for line in (folder / "POLYPHONIC_CHARS.txt").open(encoding="utf-8")]
    characters, labels = (len(set(column)) for column in zip(*rows, strict=True))
    onnx.save(_network(characters, labels, width, layers, seed), folder / "g2pW.onnx")
    return folder


@functools.cache
def _spellings():
    import gpt_sovits_text_reference as reference
    from pypinyin.style.bopomofo import converter

    sounds = reference.front_end("zh").pinyin_to_symbol_map
    return {converter.to_bopomofo(f"{sound}1"): sound for sound in sounds}


def _network(characters, labels, width, layers, seed):
    """BERT over one clause, and for each character asked about, a softmax over its readings."""
    random, nodes, weights = np.random.default_rng(seed), [], []

    def op(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"x{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def constant(value, dtype=np.float32):
        weights.append(numpy_helper.from_array(np.asarray(value, dtype), f"w{len(weights)}"))
        return weights[-1].name

    def drawn(*shape, scale=1.0):
        return constant(random.standard_normal(shape, np.float32) * np.float32(scale))

    def whole(value):
        return constant(value, np.int64)

    def linear(x, inputs, outputs):
        product = op("MatMul", x, drawn(inputs, outputs, scale=inputs**-0.5))
        return op("Add", product, drawn(outputs, scale=0.05))

    def norm(x):
        return op("LayerNormalization", x, constant(np.ones(width)), drawn(width, scale=0.05))

    def heads(x, order):
        split = op("Reshape", linear(x, width, width), whole([0, -1, min(width, _HEAD)]))
        return op("Transpose", split, perm=order)

    tokens = op("Gather", "input_ids", whole(0))
    real = op("Cast", op("Gather", "attention_mask", whole(0)), to=TensorProto.FLOAT)
    padding = op("Log", real)
    places = op("Slice", drawn(_POSITIONS, width), whole([0]), op("Shape", tokens))
    x = norm(op("Add", op("Gather", drawn(_VOCABULARY, width), tokens), places))
    for _ in range(layers):
        scores = op("MatMul", heads(x, [1, 0, 2]), heads(x, [1, 2, 0]))
        scores = op("Softmax", op("Add", scores, padding))
        mixed = op("Transpose", op("MatMul", scores, heads(x, [1, 0, 2])), perm=[1, 0, 2])
        x = norm(op("Add", x, linear(op("Reshape", mixed, whole([0, -1])), width, width)))
        x = norm(op("Add", x, linear(op("Gelu", linear(x, width, 4 * width)), 4 * width, width)))
    x = op("Gather", x, "position_ids")
    part = op("ArgMax", linear(x, width, _PARTS_OF_SPEECH), axis=1, keepdims=0)
    pair = op("Add", op("Mul", "char_ids", whole(_PARTS_OF_SPEECH)), part)
    # The two tables are a third of the published file, so a small network has one column of each.
    columns = labels if width == FULL["width"] else 1
    leaning = op(
        "Add",
        op("Gather", drawn(characters, columns), "char_ids"),
        op("Gather", drawn(characters * _PARTS_OF_SPEECH, columns), pair),
    )
    # A character's number must count in a small one too.
    waves = op("Sin", op("Mul", leaning, drawn(labels, scale=9)))
    allowed = op("Mul", op("Sigmoid", waves), "phoneme_mask")
    chances = op("Mul", op("Softmax", linear(x, width, labels)), allowed)
    inputs = [
        *(
            helper.make_tensor_value_info(name, TensorProto.INT64, ["clauses", "tokens"])
            for name in ("input_ids", "token_type_ids", "attention_mask")
        ),
        helper.make_tensor_value_info("phoneme_mask", TensorProto.FLOAT, ["asked", labels]),
        helper.make_tensor_value_info("char_ids", TensorProto.INT64, ["asked"]),
        helper.make_tensor_value_info("position_ids", TensorProto.INT64, ["asked"]),
    ]
    output = helper.make_tensor_value_info(chances, TensorProto.FLOAT, ["asked", labels])
    graph = helper.make_graph(nodes, "g2pW", inputs, [output], weights)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
