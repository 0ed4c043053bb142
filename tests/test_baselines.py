"""The CTC lattice and the Viterbi aligner against enumerations of every path."""

import json
from collections import defaultdict
from itertools import combinations_with_replacement, groupby, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from datamodules.phones import PHONES
from datamodules.records import InputError
from lsf.baselines.gop import Baselines
from lsf.baselines.lattice import gop_ctc
from lsf.flows.phone.viterbi import CUT_OFF, SKIP, SWAP, viterbi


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


@given(st.integers(0, 1000))
def test_viterbi_finds_the_best_path(seed):
    scores, words = np.random.default_rng(seed).normal(0, 5, (5, 4)), [[0, 1], [2]]

    def value(spans):
        missing, pause = [first == last for first, last in spans], np.ones(5, bool)
        total = -(CUT_OFF if missing[-1] else SKIP) * sum(missing)
        for phone, (first, last) in enumerate(spans):
            others = scores[first:last, [c for c in range(3) if abs(c - phone) != 1]]
            if last > first:
                total += max(scores[first:last, phone].sum(), others.sum(0).max() - SWAP)
            pause[first:last] = False
        return total + scores[pause, 3].sum()

    edges = combinations_with_replacement(range(6), 5)
    allowed = [[(a, b), (b, c), (d, e)] for a, b, c, d, e in edges if (a == b) == (b == c)]
    assert value(viterbi(scores, words, 3)) == pytest.approx(max(map(value, allowed)))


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
