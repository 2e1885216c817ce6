import pytest
import torch
from seeded_higgs import SMALL, write_v3
from stepping import begin, finish

from legato.errors import BadOptionError, ModelError
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.runtime.transformer.quantization import Quantized, multiply, quantize
from legato.session.config import ServiceConfig
from legato.session.service import Service

INT8 = Placement("cpu", quantization_name="int8")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def error(x, weight, dtype):
    exact = x @ weight.T
    return (multiply(quantize(x, dtype), quantize(weight, dtype)) - exact).norm() / exact.norm()


@pytest.mark.parametrize("vnni", [True, False])
@pytest.mark.parametrize("tokens", [1, 5, 40])
def test_each_way_of_multiplying_on_a_cpu_is_as_exact_as_int8_allows(monkeypatch, vnni, tokens):
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: vnni)
    # Each side is rounded to 1/127 of a peak near three deviations, which makes about 1%.
    assert 0.004 < error(torch.randn(tokens, 208), torch.randn(70, 208), torch.int8) < 0.013


@pytest.mark.parametrize(("dtype", "most"), [(torch.int8, 0.4), (torch.float8_e4m3fn, 0.045)])
def test_one_huge_channel_does_not_drown_the_rest(dtype, most):
    """Rounded as they stand, all the other channels would be zero in int8."""
    x, weight = torch.randn(8, 1024), torch.randn(64, 1024)
    x[:, 3], weight[:, 3] = 1000, 0
    assert error(x, weight, dtype) < most


def test_a_model_holds_no_wide_matrix_and_speaks_the_same_alone_and_in_a_batch(tmp_path):
    model = load_model(str(write_v3(tmp_path)), INT8)
    (stack,) = model.runner.network.stacks
    for layer in stack.layers:
        matrices = layer.qkv, layer.out, layer.gate_up, layer.down
        assert all(isinstance(m, Quantized) and m.values.dtype == torch.int8 for m in matrices)
    assert model.runner.network.embeddings.table.dtype == torch.int8
    alone = finish(model, begin(model, "Hello.", max_frames=6))
    crowd = [begin(model, text, max_frames=6) for text in ("Hello.", "Another.")]
    assert len(alone) > 6 and finish(model, *crowd) == alone


def test_rows_that_the_kernels_cannot_read_are_refused(tmp_path):
    write_v3(tmp_path, SMALL | {"intermediate_size": 72})
    with pytest.raises(ModelError, match=r"down_proj.* 72 .*leave out --quantization"):
        load_model(str(tmp_path), INT8)


@pytest.mark.parametrize(("name", "fix"), [("fp8", "use int8"), ("int4", "int8 or fp8")])
def test_a_type_that_the_device_lacks_is_refused_before_any_download(name, fix):
    with pytest.raises(BadOptionError, match=fix):
        Service.load(ServiceConfig(models=("nobody/nothing",), device="cpu", quantization=name))
