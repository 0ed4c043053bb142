"""The CTC lattice against enumerations of every path, and CTC models from elsewhere."""

import json
from collections import defaultdict
from itertools import groupby, product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from datamodules.phones import IPA, PHONES
from datamodules.records import InputError
from lsf.baselines.ctc import HubCTC
from lsf.baselines.gop import Baselines
from lsf.baselines.segmentation_free import gop_ctc
from lsf.flows.phone.lattice import alternatives


@given(st.lists(st.integers(0, 2), min_size=1, max_size=3), st.integers(0, 1000))
def test_gop_ctc_matches_an_enumeration(labels, seed):
    probabilities, spelt = np.random.default_rng(seed).dirichlet(np.ones(4), 5), defaultdict(float)
    for path in product(range(4), repeat=5):
        spelt[tuple(c for c, _ in groupby(path) if c != 3)] += probabilities[range(5), path].prod()
    found = gop_ctc(np.log(probabilities), np.array(labels))
    for i in range(len(labels)):
        left, right = tuple(labels[:i]), tuple(labels[i + 1 :])
        fillers = [
            (len(s) - len(left + right), p)
            for s, p in spelt.items()
            if s[:i] == left and s[len(s) - len(right) :] == right
        ]
        for name, lengths in {"s": [1], "sd": [0, 1], "sdi": range(6)}.items():
            total = sum(p for length, p in fillers if length in lengths)
            assert found[name][i] == pytest.approx(np.log(spelt[tuple(labels)] / total), abs=1e-9)


@given(st.lists(st.integers(0, 2), min_size=1, max_size=3), st.integers(0, 1000))
def test_insertions_match_torchs_ctc(labels, seed):
    logs = np.log(np.random.default_rng(seed).dirichlet(np.ones(4), 8))
    found = alternatives(logs, np.array(labels)).inserted
    for place, phone in product(range(len(labels) + 1), range(3)):
        longer = torch.tensor([*labels[:place], phone, *labels[place:]])
        loss = torch.nn.functional.ctc_loss(
            torch.tensor(logs), longer, [8], [len(longer)], 3, "sum"
        )
        assert found[place, phone] == pytest.approx(-float(loss))


def test_espeaks_compound_tokens_keep_all_their_phones(tmp_path, recordings, monkeypatch):
    from transformers import Wav2Vec2Config, Wav2Vec2ForCTC

    tokens = ["<pad>", "ɔːɹ", "aɪɚ", "əl", "n̩", "iə", *IPA.values()]
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = Wav2Vec2Config(vocab_size=len(tokens), conv_dim=[8] * 7, intermediate_size=8, **sizes)
    Wav2Vec2ForCTC(config).save_pretrained(tmp_path)
    (tmp_path / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    model = HubCTC(str(tmp_path))
    logits = 30.0 * torch.eye(len(tokens))[None, [1, 0, 2, 3, 4, 5, 0, 6]]
    monkeypatch.setattr(model.model, "forward", lambda _: SimpleNamespace(logits=logits))
    spelt = [PHONES[c] for c, _ in groupby(model(recordings[0]).argmax(1).tolist()) if c < 39]
    assert " ".join(spelt) == "AO R AY ER AH L AH N IY AH AA"


def test_any_phone_ctc_model_serves_as_the_baseline(tmp_path, recordings):
    from transformers import Wav2Vec2Config, Wav2Vec2ForCTC

    torch.manual_seed(0)
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "conv_dim": [8] * 7,
    }
    Wav2Vec2ForCTC(Wav2Vec2Config(vocab_size=41, intermediate_size=16, **sizes)).save_pretrained(
        tmp_path
    )
    tokens = ["<pad>", "|", *(phone.lower() for phone in PHONES)]
    (tmp_path / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    columns = Baselines(str(tmp_path))(recordings[0])
    assert (columns["gop_ctc_sdi"] <= columns["gop_ctc_sf"]).all() and (
        columns["gop_ctc_sf"] <= columns["gop_ctc_s"]
    ).all()
    assert (columns["gop_ctc_s"] < 0).all() and np.isfinite(columns["gop_gmm"]).all()
    (tmp_path / "vocab.json").write_text(
        json.dumps({letter: i for i, letter in enumerate("abcdefg")})
    )
    with pytest.raises(InputError, match="not a phone model"):
        Baselines(str(tmp_path))
