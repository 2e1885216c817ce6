import dataclasses

import numpy as np
import pytest
import torch
from gpt_sovits_shapes import TINY
from safetensors.torch import save_file
from seeded_gpt_sovits import load, write_bert

from legato.models.gpt_sovits.bert import Bert, shared_bert
from legato.runtime.devices.placement import Placement
from legato.runtime.devices.work import complete

CPU = Placement("cpu")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    write_bert(folder, dataclasses.replace(TINY, bert_layers=5, bert_width=512))
    return folder


@pytest.fixture(scope="module")
def judge(folder):
    from transformers import BertModel

    model = BertModel.from_pretrained(folder, add_pooling_layer=False).float().requires_grad_(False)

    def features(run):
        states = model(torch.tensor(run)[None], output_hidden_states=True).hidden_states
        return states[-3][0, 1:-1]

    return features


def run_of(length):
    return np.array([101, *np.random.default_rng(length).integers(200, 3000, length), 102])


@pytest.mark.parametrize("lengths", [[14], [1, 30, 7], [510, 400, 300, 2], [2] * 20])
def test_each_run_of_a_batch_is_what_transformers_gives_it_alone(folder, judge, lengths):
    runs = [run_of(length) for length in lengths]
    features = complete(Bert(folder, CPU)(runs))
    torch.testing.assert_close(features, torch.cat(list(map(judge, runs))), rtol=0, atol=2e-5)


def test_safetensors_of_only_the_needed_layers_will_do(folder, judge, tmp_path):
    tensors = load(folder / "pytorch_model.bin")
    needed = {n[5:]: t for n, t in tensors.items() if ".3." not in n and ".4." not in n}
    save_file(needed, tmp_path / "model.safetensors")
    (tmp_path / "config.json").symlink_to(folder / "config.json")
    features = complete(Bert(tmp_path, CPU)([run_of(9)]))
    torch.testing.assert_close(features, judge(run_of(9)), rtol=0, atol=2e-5)


def test_fine_tunes_share_one_and_may_pause_in_it_together(folder, judge):
    bert = shared_bert(folder, CPU)
    assert shared_bert(folder / ".." / folder.name, CPU) is bert
    paused = bert([run_of(510), run_of(500)])
    next(paused)
    torch.testing.assert_close(complete(bert([run_of(9)])), judge(run_of(9)), rtol=0, atol=2e-5)
    paused.close()
    assert bert._pages.lent == 0
