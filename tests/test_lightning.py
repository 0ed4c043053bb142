"""The Lightning classes in a trainer of the user's own."""

import csv
import json
import subprocess
import sys

import pyarrow as pa
import pytest
import torch
from conftest import call, shell
from lightning import Trainer
from lightning.pytorch.loggers import CSVLogger

import lsf

SMALL = lsf.Design(hidden=16, features=8, width=32, depth=1)
TWO_RANKS = """
import json, lsf, pathlib, torch
from lightning import Trainer

def report(name, value):
    pathlib.Path(f"{name}{trainer.global_rank}.json").write_text(json.dumps(value))

detector, data, accuracy = lsf.Detector(), lsf.SpeechDataModule(frames=1000), lsf.AUROC()
trainer = Trainer(accelerator="cpu", devices=2, callbacks=[accuracy])
for attempt in "ab":
    batches = trainer.predict(detector, datamodule=data)
    names = [name for batch in batches for name in batch.seconds]
    report(attempt, [names, accuracy.results["cos_rel"].auroc_pooled])

training = lsf.FlowMatching(lsf.Design(hidden=16, width=32, depth=1), steps=4)
trainer = Trainer(accelerator="cpu", devices=2)
trainer.fit(training, datamodule=data)
report("fit", [training.flow.identity, float(training.flow.dit.state_out.weight.norm())])
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scores(batches):
    return pa.concat_tables(batch.scores for batch in batches)


def logged(folder):
    with (folder / "metrics.csv").open() as file:
        return {name: value for row in csv.DictReader(file) for name, value in row.items() if value}


def test_a_default_trainer_gives_the_commands_rows_twice_in_a_row(sample_run):
    trainer, detector, data = Trainer(), lsf.Detector(), lsf.SpeechDataModule()
    first = scores(trainer.predict(detector, datamodule=data))
    assert first.equals(scores(trainer.predict(detector, datamodule=data)))
    expected = lsf.RunFolder(sample_run).table()["ll"].to_numpy()
    assert first["ll"].to_numpy() == pytest.approx(expected, rel=1e-4)


def test_lower_precision_serves_twice_and_is_not_silently_reused():
    detector, data = lsf.Detector(precision="bf16"), lsf.SpeechDataModule(limit=1)
    first, second = (scores(Trainer().predict(detector, datamodule=data)) for _ in range(2))
    assert first.equals(second)
    with pytest.raises(lsf.InputError, match="load it again"):
        Trainer().predict(lsf.Detector(detector.flow), datamodule=data)


def test_the_level_is_stated_once():
    data = lsf.SpeechDataModule(limit=1, level="word")
    rows = scores(Trainer().predict(lsf.Detector(), data.predict_dataloader()))
    assert rows["phone"].to_pylist()[:2] == ["DH AH", "K AE T"]


def test_two_ranks_share_the_corpus_and_agree_on_the_results(sample_run, tmp_path):
    (tmp_path / "mine.py").write_text(TWO_RANKS)
    subprocess.run([sys.executable, "mine.py"], check=True, timeout=300)
    found = {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("*.json")}
    run = lsf.RunFolder(sample_run)
    assert found["a0"][0] and sorted(found["a0"][0] + found["a1"][0]) == sorted(run.listing())
    area = pytest.approx(run.summary().metrics["cos_rel"].auroc_pooled, abs=1e-3)
    assert found["a0"][1] == found["a1"][1] == area
    assert (found["a0"], found["a1"], found["fit0"]) == (found["b0"], found["b1"], found["fit1"])
    assert found["fit0"][1] > 0


def test_the_auroc_callback_alone_reaches_any_logger(sample_run, tmp_path):
    trainer = Trainer(callbacks=[lsf.AUROC()], logger=CSVLogger("logs", "", ""))
    trainer.predict(lsf.Detector(), datamodule=lsf.SpeechDataModule())
    expected = lsf.RunFolder(sample_run).summary().metrics["cos_rel"].auroc_macro
    assert float(logged(tmp_path / "logs")["cos_rel/auroc_macro"]) == pytest.approx(expected)


@pytest.mark.parametrize("limit", [2, 0.5])
def test_a_short_run_is_not_finished_and_goes_on_later(tmp_path, limit):
    def predict(**options):
        callbacks = [accuracy := lsf.AUROC(), lsf.RunWriter("run")]
        trainer = Trainer(callbacks=callbacks, logger=CSVLogger("logs", "", ""), **options)
        trainer.predict(lsf.Detector(), datamodule=lsf.SpeechDataModule(frames=1))
        return accuracy

    assert not predict(limit_predict_batches=limit).complete and not lsf.RunFolder("run").finished
    assert {"running/score/auroc_pooled"} == {
        n for n in logged(tmp_path / "logs") if n.endswith("score/auroc_pooled")
    }
    whole = predict().results["score"].figures()
    assert whole == pytest.approx(lsf.RunFolder("run").summary().metrics["score"].figures())


def test_short_runs_of_the_command_say_what_they_are(tmp_path, capsys):
    call("predict", "--trainer.fast_dev_run=true")
    assert "nothing was saved" in capsys.readouterr().out and not list(tmp_path.iterdir())
    call("predict", "--trainer.limit_predict_batches=1", "--data.frames=1", "--out=run")
    assert "not finished" in capsys.readouterr().out
    with pytest.raises(lsf.InputError, match="not finished"):
        call("report", "run")


def test_the_command_shows_lightnings_warnings_and_raises_none_itself():
    result = shell("predict", "--data.limit=1", "--trainer.barebones=false", "--out=a")
    assert result.returncode == 0 and "lightning" not in result.stderr
    result = shell("fit", "--steps=2", "--trainer.logger=true", "--out=b")
    assert result.returncode == 0 and "logging interval" in result.stderr


def test_training_in_a_default_trainer_twice_in_a_row(speakers):
    torch.manual_seed(0)
    training, data = lsf.FlowMatching(SMALL, steps=6), lsf.SpeechDataModule(speakers)
    identities = []
    for _ in range(2):
        trainer = Trainer()
        trainer.fit(training, datamodule=data)
        identities.append(training.flow.identity)
    assert trainer.global_step == 6 and identities[0] != identities[1]
    training.save("flow")
    data = lsf.SpeechDataModule(limit=1)
    kept, saved = (
        Trainer().predict(lsf.Detector(f), datamodule=data) for f in (training.flow, "flow")
    )
    assert scores(kept).equals(scores(saved)) and training.flow.calibration


def test_only_short_utterances_can_be_taken():
    assert [u.id for u in lsf.SpeechDataModule(shorter_than=2).utterances] == [
        "cat",
        "cat_as_kit",
    ]
