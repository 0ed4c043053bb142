"""Ranks, interruptions and sweeps, through the real command."""

import errno
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from importlib.metadata import version

import psutil
import pytest
import yaml
from conftest import LSF, ROOT, call, shell

from datamodules.corpora import SAMPLE
from datamodules.planning import Job, share
from datamodules.records import InputError
from datamodules.tables import read_table
from lsf.commands.sweep import read_sweep
from lsf.runs.folder import RunFolder
from lsf.runs.identity import Identity
from lsf.runs.parts import SavedBatches

KILLS = int(os.environ.get("LSF_TEST_KILLS", 3))


def assert_same_rows(folder, expected):
    ours, theirs = (RunFolder(path).table().to_pydict() for path in (folder, expected))
    assert ours.keys() == theirs.keys()
    for name, values in theirs.items():
        if isinstance(values[0], float):
            assert ours[name] == pytest.approx(values, rel=1e-3, abs=2e-3), name
        else:
            assert ours[name] == values, name
    areas = [RunFolder(path).summary().metrics["score"].auroc_pooled for path in (folder, expected)]
    assert areas[0] == pytest.approx(areas[1])


def start(out, *options, parts):
    """A run that has saved more than `parts` batches."""
    signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # a background job ignores it, and so would the child
    process = subprocess.Popen(
        [*LSF, "predict", f"--out={out}", *options],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    deadline = time.monotonic() + 200
    while len(RunFolder(out).batches.files()) <= parts:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)
    return process


def test_the_default_run_writes_its_folder_and_finds_the_changed_phones(sample_run):
    summary = RunFolder(sample_run).summary()
    assert (summary.version, summary.totals.utterances_scored) == (version("lsf"), 12)
    assert summary.metrics["score"].auroc_pooled > 0.75
    assert {"config.yaml", "skipped.csv", "signals.parquet", "wandb"} <= {
        path.name for path in sample_run.iterdir()
    }


def test_three_ranks_of_which_one_has_no_data(sample_run, tmp_path):
    result = shell(
        "predict",
        "--trainer.devices=3",
        "--trainer.accelerator=cpu",
        "--data.frames=2000",
        "--out",
        tmp_path,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Wrote") == 1
    assert_same_rows(tmp_path, sample_run)


def test_two_nodes_under_torchrun_inside_a_slurm_job(sample_run, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    command = [
        "-m",
        "lsf",
        "predict",
        "--trainer.num_nodes=2",
        "--trainer.devices=1",
        "--trainer.accelerator=cpu",
        "--data.frames=1",
    ]
    in_a_job = os.environ | {"SLURM_NTASKS": "1", "SLURM_PROCID": "0", "SLURM_JOB_ID": "7"}
    nodes = [
        subprocess.Popen([*launch, f"--node-rank={n}", *command, f"--out={tmp_path}"], env=in_a_job)
        for n in range(2)
    ]
    assert [node.wait(300) for node in nodes] == [0, 0]
    assert_same_rows(tmp_path, sample_run)


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu(sample_run, tmp_path):
    call("predict", "--trainer.accelerator=cpu", "--out", tmp_path)
    assert_same_rows(sample_run, tmp_path)


def test_ranks_are_balanced_by_cost():
    loads = [
        sum(job.cost for job in own)
        for own in share([Job([], cost) for cost in (1, 1, 1, 1, 4)], 2)
    ]
    assert loads == [4, 4]


def test_kills_at_random_moments_lose_and_duplicate_nothing(tmp_path):
    """Each kill hits another way, on one rank or two. LSF_TEST_KILLS sets how many."""
    lines = SAMPLE.read_text().splitlines()
    copies = [
        f"{n}{line}".replace(",", f",{SAMPLE.parent}/", 1)
        for n in range(2 * KILLS)
        for line in lines[1:]
    ]
    (tmp_path / "list.csv").write_text("\n".join([lines[0], *copies]))
    options, out = (
        [
            f"--data.root={tmp_path}/list.csv",
            "--data.frames=1",
            "--data.workers=1",
            "--trainer.accelerator=cpu",
        ],
        tmp_path / "run",
    )
    ways = [
        ("KILL", 2, 0),
        ("TERM", 1, 0),
        ("KILL", 2, 1),
        ("INT", 1, 0),
        ("KILL", 1, 0),
        ("TERM", 2, 0),
        ("INT", 2, 0),
    ]
    chance = random.Random(0)
    for kill in range(KILLS):
        name, ranks, victim = ways[kill % len(ways)]
        process = start(
            out, *options, f"--trainer.devices={ranks}", parts=len(RunFolder(out).batches.files())
        )
        rank_0 = psutil.Process(process.pid)
        everyone = [rank_0, *rank_0.children()]
        time.sleep(chance.uniform(0, 0.15))
        everyone[victim].send_signal(signal.Signals[f"SIG{name}"])
        assert process.wait(60) != 0 and not RunFolder(out).finished
        time.sleep(0.5)
    call("predict", *options, "--out", out)
    call("predict", *options, "--out", tmp_path / "unbroken")
    assert RunFolder(out).table().equals(RunFolder(tmp_path / "unbroken").table())


def test_a_full_disk_then_other_settings_then_resuming(sample_run, tmp_path, monkeypatch):
    corpus, out, save = (
        shutil.copytree(SAMPLE.parent, tmp_path / "corpus"),
        tmp_path / "run",
        SavedBatches.save,
    )
    command = "predict", f"--data.root={corpus}/manifest.csv", "--data.frames=1", f"--out={out}"

    def filling(self, prediction):
        if len(self.files()) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(self, prediction)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(SavedBatches, "save", filling)
        call(*command)
    with pytest.raises(InputError, match=r"model\.steps was \d+, now 3"):
        call(*command, "--model.steps=3")
    shutil.copy(corpus / "fan.flac", corpus / "cat.flac")
    with pytest.raises(
        InputError, match="1 utterances changed in audio, text or labels, such as 'cat'"
    ):
        call(*command)
    shutil.copy(SAMPLE.with_name("cat.flac"), corpus)
    call(*command)
    assert_same_rows(out, sample_run)


def test_a_finished_run_and_a_folder_in_use_are_left_alone(sample_run, tmp_path, capsys):
    before = {path: path.stat().st_mtime_ns for path in sample_run.glob("*.*")}
    call("predict", "--out", sample_run)
    assert "already finished" in capsys.readouterr().out
    with pytest.raises(InputError, match="finished run that differs"):
        call("predict", "--data.limit=3", "--out", sample_run)
    assert before == {path: path.stat().st_mtime_ns for path in sample_run.glob("*.*")}
    with RunFolder(tmp_path).claim(Identity(), ""), pytest.raises(InputError, match="another run"):
        call("predict", "--out", tmp_path)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--model.steps=0", "steps"),
        ("--model.flow=nope", "unknown flow"),
        ("--trainer.precision=bf16-true", "precision"),
        ("--data.root=nowhere", "no such"),
    ],
)
def test_bad_options_are_named(tmp_path, option, cause):
    with pytest.raises(InputError, match=cause):
        call("predict", option, "--out", tmp_path)


def test_a_sweep_runs_its_grid(tmp_path):
    sweep = yaml.safe_load((ROOT / "sweeps/probes.yaml").read_text())
    (tmp_path / "s.yaml").write_text(
        yaml.dump(sweep | {"parameters": {"model.probes": {"values": [0, 2]}}})
    )
    result = shell(
        "sweep",
        tmp_path / "s.yaml",
        "--config",
        "configs/fast.yaml",
        "--data.limit",
        4,
        "--out",
        tmp_path,
    )
    assert result.returncode == 0, result.stderr
    none, two = (row.cells for row in read_table(tmp_path / "sweep.csv", ("passes",), {}))
    assert not none["ll_rel"] and two["ll_rel"] and int(two["passes"]) > int(none["passes"])
    assert none["cos_rel"] == two["cos_rel"] and (tmp_path / "sweep.png").stat().st_size


@pytest.mark.parametrize("path", sorted((ROOT / "sweeps").iterdir()), ids=lambda path: path.stem)
def test_sweep_files_name_real_options_and_a_logged_metric(path, sample_run):
    _, points, metric = read_sweep(path)
    options = yaml.safe_load((sample_run / "config.yaml").read_text())["model"]
    assert all(name.removeprefix("model.") in options for name in points[0])
    assert metric in RunFolder(sample_run).summary().metrics
    assert yaml.safe_load(path.read_text())["command"][-1] == "${args}"
