import json

import numpy as np
import pyarrow as pa
import pytest
from conftest import call
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from datamodules.records import InputError
from lsf.calibration import Calibration
from lsf.evaluation.auroc import evaluate, variance
from lsf.evaluation.bootstrap import Bootstrap
from lsf.evaluation.metric import PhoneAUROC
from lsf.evaluation.run_folder import RunFolder


def invented(seed, size=400):
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=size)
    return (random.normal(size=size) - labels).round(1), labels, random.choice(["K", "T", "S"], size)


@given(st.integers(0, 1000), st.sampled_from([0.5, -150, 1500]), st.integers(20, 400))
def test_auroc_equals_scikit_learns_at_any_offset_and_batch_size(seed, offset, batch):
    scores, labels, phones = invented(seed)
    metric = PhoneAUROC()
    for rows in pa.table({"phone": phones, "label": labels, "x": scores + offset}).to_batches(batch):
        metric.update(pa.Table.from_batches([rows]))
    found = metric.compute()["x"]
    assert found["auroc_pooled"] == pytest.approx(roc_auc_score(labels, -scores))
    assert found["auroc_macro"] == pytest.approx(
        np.mean([roc_auc_score(labels[phones == p], -scores[phones == p]) for p in "KTS"])
    )


def test_one_class_unknown_labels_and_missing_scores():
    found = evaluate(np.array([0, 1, 5, -9, np.nan]), np.array([1, 0, 0, np.nan, 1]), np.array(list("KKTKK")))
    assert (found["auroc_macro"], found["phones"]["T"]["auroc"]) == (1, None)
    assert (found["mispronounced"], found["correct"], found["not_finite"]) == (1, 2, 1)


def test_the_interval_is_exact_for_chance():
    assert variance(0.5, 30, 70) == pytest.approx((30 + 70 + 1) / (12 * 30 * 70))  # Mann-Whitney's null variance


def test_a_resample_equals_weighting_its_speakers():
    (scores, labels, phones), speakers = invented(0), np.arange(400) % 7
    bootstrap = Bootstrap(labels, phones, speakers)
    pooled = bootstrap.aurocs(scores)["pooled"]
    for row in range(4):
        assert pooled[row] == pytest.approx(
            roc_auc_score(labels, -scores, sample_weight=bootstrap.weights[row][speakers])
        )


def test_calibration_rises_and_keeps_its_false_alarm_rate():
    labels = np.arange(8000) % 10 == 0
    scores = np.random.default_rng(0).normal(size=8000) - 3 * labels
    calibration = Calibration.fit(scores, 100.0 * ~labels, ~labels)
    grades = calibration.grade(np.linspace(-9, 9, 99))
    assert (np.diff(grades) >= 0).all() and (grades[0], grades[-1]) == (0, 100)
    assert (scores[~labels] < calibration.threshold(0.05)).mean() == pytest.approx(0.05, abs=0.002)


def test_compare_joins_runs_gop_files_and_csv(sample_run, tmp_path, capsys):
    rows, gop = RunFolder(sample_run).table().to_pylist(), ""
    for row in rows:
        gop += (
            f"\n{row['utterance']}\n0 SIL -1\n" * (row["index"] == 0)
            + f"{row['index'] + 1} {row['phone']}_I {row['score']}\n"
        )
    (tmp_path / "same.gop").write_text(gop)
    lines = [f"{row['index']};{row['utterance']};{-row['score']}".replace(".", ",") for row in rows[:4:-1]]
    (tmp_path / "flipped.csv").write_text("\n".join(["Index;Utterance;codec", *lines]))
    call("compare", sample_run, tmp_path / "same.gop", tmp_path / "flipped.csv", "--metrics", "score", "--json")
    result = json.loads(capsys.readouterr().out)
    run, same, flipped = result["rows"]
    assert result["segments"] == len(rows) - 5
    assert (same["spearman"], same["difference_macro"], flipped["spearman"]) == pytest.approx((1, 0, -1))
    assert flipped["auroc_pooled"] == pytest.approx(1 - run["auroc_pooled"])
    (tmp_path / "other.csv").write_text("utterance,index,x\nnobody,0,1\n")
    with pytest.raises(InputError, match="no segments"):
        call("compare", sample_run, tmp_path / "other.csv")
