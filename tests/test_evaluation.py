import json

import numpy as np
import pyarrow as pa
import pytest
from conftest import call
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from datamodules.records import InputError
from datamodules.tables import read_table
from lsf.evaluation.accuracy import evaluate
from lsf.evaluation.auroc import variance
from lsf.evaluation.bootstrap import Bootstrap
from lsf.flows.calibration import Calibration
from lsf.runs.folder import RunFolder

RECORDINGS = np.arange(400) % 14


def invented(seed, size=400):
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=size)
    return (random.normal(size=size) - labels).round(1), labels, random.choice(list("KTS"), size)


def scikit_learns(scores, labels, phones, weights):
    def area(rows):
        return metrics.roc_auc_score(labels[rows], -scores[rows], sample_weight=weights[rows])

    present = [r for r in range(14) if weights[r]]
    false, found, _ = metrics.roc_curve(
        labels, -scores, sample_weight=weights, drop_intermediate=False
    )
    return {
        "auroc_macro": np.mean([area(phones == phone) for phone in "KTS"]),
        "auroc_pooled": area(slice(None)),
        "auroc_within": np.average([area(r == RECORDINGS) for r in present], 0, weights[present]),
        "aupr": metrics.average_precision_score(labels, -scores, sample_weight=weights),
        "fpr95": false[found >= 0.95][0],
    }


@given(st.integers(0, 1000), st.sampled_from([0.5, -150, 1500]))
def test_every_figure_equals_scikit_learns_at_any_offset(seed, offset):
    scores, labels, phones = invented(seed)
    described = {"utterance": RECORDINGS.astype(str), "phone": phones, "label": labels}
    found = evaluate(pa.table(described | {"x": scores + offset}))["x"].figures()
    assert found == pytest.approx(scikit_learns(scores, labels, phones, np.ones(400)))


def test_one_class_unknown_labels_and_missing_scores():
    described = {"utterance": list("aaaaa"), "phone": list("KKTKK"), "label": [1, 0, 0, None, 1]}
    found = evaluate(pa.table(described | {"x": [0, 1, 5, -9, np.nan]}))["x"]
    assert (found.auroc_macro, found.auroc_within, found.phones["T"].auroc) == (1, 1, None)
    assert (found.mispronounced, found.correct, found.not_finite) == (1, 2, 1)


def test_the_interval_is_exact_for_chance():
    assert variance(0.5, 30, 70) == pytest.approx(
        (30 + 70 + 1) / (12 * 30 * 70)
    )  # Mann-Whitney's null variance


def test_a_resample_equals_weighting_its_speakers():
    scores, labels, phones = invented(0)
    speakers = RECORDINGS % 7
    bootstrap = Bootstrap(labels, phones, speakers, RECORDINGS)
    figures = bootstrap.figures(scores)
    for row in range(4):
        expected = scikit_learns(scores, labels, phones, bootstrap.weights[row][speakers])
        assert {name: values[row] for name, values in figures.items()} == pytest.approx(expected)


def test_compare_pairs_the_metrics_of_one_run_and_exports_them(speakers, tmp_path, capsys):
    call("predict", "--data.root", speakers, "--out", run := tmp_path / "run")
    capsys.readouterr()
    tables = "--table", tmp_path / "t.csv", "--table", tmp_path / "t.tex"
    call("compare", run, "--metrics", "ll_rel", "posterior", "--json", *tables)
    first, second = json.loads(capsys.readouterr().out)["rows"]
    areas = RunFolder(run).summary().metrics
    gain = areas["posterior"].auroc_pooled - areas["ll_rel"].auroc_pooled
    low, high = second["difference_pooled_interval"]
    assert (second["against"], second["difference_pooled"]) == ("ll_rel", pytest.approx(gain))
    assert low < gain < high and first["aupr"] == pytest.approx(areas["ll_rel"].aupr)
    _, row = read_table(tmp_path / "t.csv", ("metric",), {})
    assert float(row.cells["difference_pooled_low"]) == low
    latex = (tmp_path / "t.tex").read_text()
    assert r"ll\_rel" in latex and f"{gain:+.3f}" in latex and latex.isascii()


def test_grades_rise_and_fall_under_50_for_the_chosen_share_of_correct_phones():
    scores = np.sort(np.random.default_rng(0).normal(size=10_000))
    quantiles = np.quantile(scores, np.linspace(0, 0.5, 201)).tolist()
    calibration = Calibration([-5, -2, -1, 5], [0, 90, 90, 100], quantiles)
    for share in (0.01, 0.05, 0.3):
        grades = calibration.grade(scores, share)
        assert (np.diff(grades) >= 0).all() and (grades < 50).mean() == pytest.approx(
            share, abs=1e-3
        )


def test_compare_joins_runs_gop_files_and_csv(sample_run, tmp_path, capsys):
    rows, gop = RunFolder(sample_run).table().to_pylist(), ""
    for row in rows:
        gop += (
            f"\n{row['utterance']}\n0 SIL -1\n" * (row["index"] == 0)
            + f"{row['index'] + 1} {row['phone']}_I {row['score']}\n"
        )
    (tmp_path / "same.gop").write_text(gop)
    lines = [
        f"{row['index']};{row['utterance']};{-row['score']}".replace(".", ",")
        for row in rows[:4:-1]
    ]
    (tmp_path / "flipped.csv").write_text("\n".join(["Index;Utterance;codec", *lines]))
    call(
        "compare",
        sample_run,
        tmp_path / "same.gop",
        tmp_path / "flipped.csv",
        "--metrics",
        "score",
        "--json",
    )
    result = json.loads(capsys.readouterr().out)
    run, same, flipped = result["rows"]
    assert result["segments"] == len(rows) - 5
    assert (same["spearman"], same["difference_macro"], flipped["spearman"]) == pytest.approx(
        (1, 0, -1)
    )
    assert flipped["auroc_pooled"] == pytest.approx(1 - run["auroc_pooled"])
    (tmp_path / "other.csv").write_text("utterance,index,x\nnobody,0,1\n")
    with pytest.raises(InputError, match="no segments"):
        call("compare", sample_run, tmp_path / "other.csv")
