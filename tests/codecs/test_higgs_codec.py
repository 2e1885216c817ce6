import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file
from seeded_codec import seeded_codec, write_codec

from legato.codecs import HiggsCodec
from legato.codecs.higgs.codec import EMBEDDED_PREFIX
from legato.errors import BadInputError, BadOptionError, ModelError


@pytest.fixture(scope="module")
def original():
    return seeded_codec()


@pytest.fixture(scope="module")
def folder(original, tmp_path_factory):
    return write_codec(original, tmp_path_factory.mktemp("codec"))


@pytest.fixture(scope="module")
def codec(folder):
    return HiggsCodec.from_pretrained(folder)


def codes(frames):
    return torch.randint(1024, (8, frames), generator=torch.Generator().manual_seed(frames))


@pytest.mark.parametrize("frames", [1, 9, 60])
def test_decode_is_transformers(original, codec, frames):
    with torch.no_grad():
        expected = original.decode(codes(frames)[None]).audio_values.flatten()
    samples = codec.decode(codes(frames))
    assert samples.dtype == torch.float32 and samples.shape == (960 * frames,)
    assert (samples - expected).abs().max() < 1e-4 * expected.abs().max()


@pytest.mark.parametrize("kind", ["window", "ring"])
def test_a_stream_is_the_one_shot_decode(codec, kind):
    stream = codec.stream(kind)
    pieces = [stream.push(piece) for piece in codes(70).split([0, 1, 4, 40, 0, 25], dim=1)]
    assert torch.equal(torch.cat([*pieces, stream.finish()]), codec.decode(codes(70)))


def chunked(codec, clip, left, right, size=128):
    pieces = []
    for start in range(0, clip.shape[1], size):
        first = max(start - left, 0)
        samples = codec.decode(clip[:, first : start + size + right])
        pieces.append(samples[960 * (start - first) :][: 960 * size])
    return torch.cat(pieces)


def chunked_in_place(codec, clip, left, right, size=128):
    """Rounding follows a frame's position, so this blanks earlier frames rather than cut them."""
    pieces = []
    for start in range(0, clip.shape[1], size):
        seen = clip[:, : start + size + right].clone()
        seen[:, : max(start - left, 0)] = 0
        pieces.append(codec.decode(seen)[960 * start :][: 960 * size])
    return torch.cat(pieces)


def test_short_context_clicks_every_five_seconds_and_ten_frames_do_not(codec):
    clip = codes(300)
    whole = codec.decode(clip)
    assert torch.equal(chunked_in_place(codec, clip, left=10, right=10), whole)
    assert not torch.equal(chunked_in_place(codec, clip, left=9, right=9), whole)
    assert (chunked(codec, clip, left=10, right=10) - whole).abs().max() < 1e-5 * whole.abs().max()
    wrong = (chunked(codec, clip, left=8, right=0) - whole).abs() > 0.01 * whole.abs().max()
    joins = (wrong.nonzero()[:, 0] / 24_000 / 5.12).round().unique()
    assert joins.tolist() == [1, 2]


def test_changing_one_frame_changes_only_the_derived_reach(codec):
    clip, other = codes(41), codes(41)
    other[:, 20] = (other[:, 20] + 1) % 1024
    changed = (codec.decode(clip) != codec.decode(other)).nonzero()[:, 0]
    # The outermost paths are too faint for float32, but they end inside the tenth frame.
    assert 9 * 960 < 20 * 960 - changed[0] <= codec.decoder.reach.before
    assert 9 * 960 < changed[-1] + 1 - 21 * 960 <= codec.decoder.reach.after


@pytest.mark.parametrize("code", [-1, 1024, 1025])
def test_an_out_of_range_code_is_named_and_loses_nothing(codec, code):
    bad, stream = codes(12), codec.stream()
    bad[3, 5] = code
    with pytest.raises(BadInputError, match=f"code {code} in codebook 3 .* 0 to 1023"):
        stream.push(bad)
    assert torch.equal(
        torch.cat([stream.push(codes(12)), stream.finish()]), codec.decode(codes(12))
    )


def test_other_misuse_is_named(codec):
    with pytest.raises(BadInputError, match=r"\[8 codebooks, frames\], not \[12, 8\]"):
        codec.decode(codes(12).T)
    with pytest.raises(BadInputError, match="integers"):
        codec.decode(codes(12).float())
    with pytest.raises(BadOptionError, match="decoder"):
        codec.stream("fast")


def test_the_codec_is_found_inside_a_model(original, codec, tmp_path):
    write_codec(original, tmp_path / "omnivoice" / "audio_tokenizer")
    (tmp_path / "v3").mkdir()
    tensors = {EMBEDDED_PREFIX + name: t for name, t in original.state_dict().items()}
    save_file(tensors, tmp_path / "v3" / "model.safetensors")
    for name in ("omnivoice", "v3"):
        found = HiggsCodec.from_pretrained(str(tmp_path / name))
        assert torch.equal(found.decode(codes(3)), codec.decode(codes(3)))


def test_a_damaged_checkpoint_says_what_is_wrong(original, tmp_path):
    path = write_codec(original, tmp_path) / "model.safetensors"
    tensors = load_file(path) | {"fc2.bias": torch.zeros(3)}
    del tensors["acoustic_decoder.block.2.snake1.alpha"]
    save_file(tensors, path)
    with pytest.raises(ModelError, match=r"fc2.bias is \[3\], expected \[24\].*2.snake1.alpha is"):
        HiggsCodec.from_pretrained(tmp_path)
    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(ModelError, match="truncated"):
        HiggsCodec.from_pretrained(tmp_path)
    path.rename(tmp_path / "model.pth")
    with pytest.raises(ModelError, match="Pickled weights"):
        HiggsCodec.from_pretrained(tmp_path)


def test_without_the_kernel_it_runs_on_torch_and_says_so_once(folder):
    script = f"""
import sys, torch
sys.modules["legato.runtime.kernels.cpu._kernel"] = None
from legato.codecs import HiggsCodec
for _ in range(2):
    print(len(HiggsCodec.from_pretrained({str(folder)!r}).decode(torch.ones(8, 2, dtype=int))))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["1920", "1920"]
    assert run.stderr.count("runs on plain torch") == 1
