from pathlib import Path

import pytest
import torch
from conftest import call

from datamodules.records import InputError
from lsf.core.method import Method
from lsf.flows.loading import BUNDLED, load_flow
from lsf.nn.attention import banded_attention
from lsf.runs.folder import RunFolder
from lsf.scoring.scorer import Scorer
from lsf.training.muon import orthogonalise


def test_a_flow_learns_its_corpus_and_loads_again(tmp_path, speakers):
    options = (
        "--steps=80",
        "--model.rows=16",
        "--model.design.width=32",
        "--model.design.depth=1",
        "--model.learning_rate=0.01",
    )
    call("fit", f"--data.root={speakers}", *options, "--out", tmp_path / "flow")
    assert load_flow(str(tmp_path / "flow")).calibration is not None
    call("predict", "--model.flow", tmp_path / "flow", "--data.limit=3", "--out", tmp_path / "run")
    assert (RunFolder(tmp_path / "run").table()["denoise"].to_numpy() > 0).mean() > 0.8
    with pytest.raises(InputError, match="already holds a flow"):
        call("fit", "--out", tmp_path / "flow")


def test_training_with_an_encoder(tmp_path, speakers, tiny_encoder):
    design = f"{{encoder: {tiny_encoder}, layers: [1, 2], hidden: 64, width: 32, depth: 1}}"
    options = f"--model.design={design}", "--model.classifier_epochs=40", "--steps=10"
    call("fit", f"--data.root={speakers}", *options, "--out", tmp_path / "flow")
    call("predict", "--model.flow", tmp_path / "flow", "--data.limit=1", "--out", tmp_path / "run")
    rows = RunFolder(tmp_path / "run").table().to_pylist()
    assert sum(row["heard"] == row["phone"] for row in rows) > len(rows) / 4  # chance is 1 in 40


def test_a_config_of_the_users_is_not_replaced(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(InputError, match=r"config\.yaml exists"):
        call("fit", "--out", tmp_path)


def test_muon_evens_out_singular_values():
    values = torch.linalg.svdvals(
        orthogonalise(torch.randn(48, 16, generator=torch.Generator().manual_seed(0)))
    )
    assert 0.6 < values.min() < values.max() < 1.3


@pytest.mark.parametrize("folder", sorted(BUNDLED.iterdir()), ids=lambda folder: folder.name)
def test_bundled_flows_are_small_and_have_a_card(folder: Path):
    assert sum(path.stat().st_size for path in folder.iterdir()) < 12e6
    assert "not zero-shot" in (folder / "README.md").read_text()


@pytest.mark.parametrize("length", [1, 24, 61])
def test_banded_attention_equals_a_banded_mask(length):
    q, k, v = torch.randn(3, 2, 3, length, 8)
    band = (torch.arange(length) - torch.arange(length)[:, None]).abs() <= 5
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, band)
    torch.testing.assert_close(banded_attention(q, k, v, 5), expected)


def test_distant_segments_share_a_turn_without_changing_their_responses(
    mel_flow, recordings, monkeypatch
):
    scorer = Scorer(mel_flow, Method(steps=1, probes=0, directions=1))
    (shared,) = scorer(recordings[2:3])
    monkeypatch.setattr(mel_flow, "reach", None)
    assert shared.metrics["alpha"] == pytest.approx(
        scorer(recordings[2:3])[0].metrics["alpha"], abs=1e-6
    )
