"""Our reader of ONNX files, against the ``onnx`` package."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from legato.errors import ModelError
from legato.runtime.checkpoints.onnx import OnnxFile

VALUES = np.random.default_rng(0).normal(size=(2, 130))


@pytest.fixture
def path(tmp_path):
    tensors = [numpy_helper.from_array(VALUES.astype(kind), kind) for kind in ("f2", "f4", "f8")]
    tensors += [
        helper.make_tensor("listed", TensorProto.FLOAT, VALUES.shape, VALUES.ravel()),
        helper.make_tensor("doubles", TensorProto.DOUBLE, VALUES.shape, VALUES.ravel()),
        helper.make_tensor("empty", TensorProto.FLOAT, [0], []),
        helper.make_tensor("scalar", TensorProto.FLOAT, [], [1.5]),
    ]
    settings = {"alpha": 0.25, "axis": -1, "pads": [0, 300, -2], "value": tensors[1]}
    node = helper.make_node("Conv", ["x", "", "f4"], ["y"], "/né/Conv", **settings)
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("x", "f4")]
    graph = helper.make_graph([node], "graph", inputs, [], tensors)
    onnx.save(helper.make_model(graph), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_nodes_and_tensors_are_read_as_they_were_written(path):
    file = OnnxFile(path)
    (node,) = file.nodes
    assert (node.name, node.op, file.inputs) == ("/né/Conv", "Conv", ["x"])
    assert (node.inputs, node.outputs) == (("x", "", "f4"), ("y",))
    assert np.array_equal(file.read(node.attributes.pop("value")), VALUES.astype("f4"))
    assert node.attributes == {"alpha": 0.25, "axis": -1, "pads": [0, 300, -2]}
    for tensor in onnx.load(path).graph.initializer:
        expected = numpy_helper.to_array(tensor).astype(np.float32)
        assert np.array_equal(file.read(file.tensors[tensor.name]), expected)


def test_damage_to_the_structure_gives_one_error_or_none(path):
    whole, random, refused = path.read_bytes(), np.random.default_rng(1), 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[random.integers(120)] = random.integers(256)
        path.write_bytes(damaged)
        try:
            OnnxFile(path)
        except ModelError as error:
            refused += "download it again" in str(error)
    assert refused > 50
