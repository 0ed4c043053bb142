"""Commands inside a SLURM job, under a wandb agent, and with no network."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from datetime import timedelta

import pytest
from conftest import LSF, ROOT, call

from datamodules.corpora import SAMPLE
from datamodules.records import InputError
from lsf.commands.sweep import read_sweep
from lsf.runs.folder import RunFolder

TWO_RANKS = "--trainer.accelerator=cpu", "--trainer.devices=2", "--data.limit=2", "--data.frames=1"
COUNTING_RANKS = """import lsf.cli, lsf.runs.ranks, lsf.runs.writer
lsf.runs.writer.all_finished = lambda p: not print("ranks", len(lsf.runs.ranks.from_all_ranks(p)))
lsf.cli.main()
"""
# In a namespace with only a loopback, this counts every packet that finds no route.
WATCHED = """import runpy, socket, sys, time
sys.argv[0] = "lsf"
runpy.run_module("lsf", run_name="__main__")
time.sleep(15)

def lost():
    names, values = (line.split() for line in open("/proc/net/snmp") if line.startswith("Ip:"))
    counts = dict(zip(names, values))
    return int(counts["OutNoRoutes"]) + int(counts["OutRequests"])

print(lost(), end=" ")
socket.socket(type=socket.SOCK_DGRAM).connect_ex(("127.0.0.1", 9))
print(lost())
"""


def job(tasks, task=0):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    numbers = {"NTASKS": tasks, "NTASKS_PER_NODE": tasks, "PROCID": task, "LOCALID": task}
    numbers |= {"NODEID": 0, "JOB_ID": 77, "NODELIST": "127.0.0.1", "JOB_NAME": "scoring"}
    return {f"SLURM_{name}": str(value) for name, value in numbers.items()} | {
        "MASTER_PORT": str(port)
    }


def test_a_job_of_one_task_starts_its_own_ranks(tmp_path):
    (tmp_path / "mine.py").write_text(COUNTING_RANKS)
    command = [sys.executable, tmp_path / "mine.py", "predict", *TWO_RANKS, f"--out={tmp_path}/run"]
    printed = subprocess.check_output(command, env=os.environ | job(1), text=True, timeout=300)
    assert "ranks 2" in printed and RunFolder(tmp_path / "run").finished


def test_two_tasks_under_srun(tmp_path):
    shared = os.environ | job(2) | {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
    command = [*LSF, "predict", *TWO_RANKS, f"--out={tmp_path}"]
    tasks = [
        subprocess.Popen(command, env=shared | {"SLURM_PROCID": n, "SLURM_LOCALID": n})
        for n in "01"
    ]
    assert [task.wait(300) for task in tasks] == [0, 0] and RunFolder(tmp_path).finished


def test_two_tasks_without_srun_end_soon_with_the_cause(tmp_path, monkeypatch):
    for name, value in job(2).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    monkeypatch.setattr("lsf.commands.launching.START_UP_WITHOUT_STEP", timedelta(seconds=1))
    with pytest.raises(InputError, match="Put srun before"):
        call("predict", *TWO_RANKS, "--out", tmp_path)

    waiting = subprocess.Popen([*LSF, "predict", *TWO_RANKS, f"--out={tmp_path}"])
    port = int(os.environ["MASTER_PORT"])
    while waiting.poll() is None and port not in listening_ports(waiting.pid):
        time.sleep(0.1)
    waiting.terminate()
    assert waiting.wait(5) == -signal.SIGTERM


def listening_ports(pid):
    import psutil

    return [connection.laddr.port for connection in psutil.Process(pid).net_connections()]


def test_a_sweep_agents_none_and_environment_variables(tmp_path, monkeypatch):
    call("predict", "--data.limit=1", "--model.checkpoint=None", "--out", tmp_path / "run")
    text = (ROOT / "sweeps/probes.yaml").read_text()
    words = '"--data.root", "${envvar:KIDS}", "--out=${envvar:KIDS}/x", "${args}"'
    command = f'command: ["${{env}}", lsf, predict, {words}]'
    (tmp_path / "s.yaml").write_text(text[: text.index("command:")] + command)
    with pytest.raises(InputError, match="KIDS is not set"):
        read_sweep(tmp_path / "s.yaml")
    monkeypatch.setenv("KIDS", "kids")
    assert read_sweep(tmp_path / "s.yaml").shared_options == ["--data.root", "kids", "--out=kids/x"]


def test_no_command_opens_a_connection(tmp_path, assess, sample_run):
    """`assess` has downloaded the encoder. The runs wait, since telemetry starts late."""
    isolated = ["unshare", "--net", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("needs a network namespace")
    chosen_by_us = (
        "WANDB_MODE",
        "WANDB_ERROR",
        "ORT_",
        "HF_HUB_DISABLE_TELEMETRY",
        "HF_HUB_OFFLINE",
    )
    plain = {name: value for name, value in os.environ.items() if not name.startswith(chosen_by_us)}
    commands = [
        ["predict", "--model.flow=whisper", "--data.limit=2", "--out", tmp_path / "run"],
        ["score", SAMPLE.with_name("cat.flac"), "The zat sat", "--report", tmp_path / "a.html"],
    ]
    watched = [*isolated, sys.executable, "-c", WATCHED]
    running = [
        subprocess.Popen([*watched, *c], env=plain, stdout=subprocess.PIPE) for c in commands
    ]
    for process in running:
        during, after_our_own = process.communicate(timeout=300)[0].split()[-2:]
        assert (int(during), int(after_our_own)) == (0, 1)
