import json

import pytest
from wandb.proto.wandb_internal_pb2 import Record

from lsf.evaluation.columns import numbers
from lsf.runs.folder import RunFolder

BLOCK, HEADER = 32_768, 7


def records(path):
    """wandb's log is in LevelDB's format: blocks of fragments, where types 1 and 4 end a record."""
    data, pending = path.read_bytes(), b""
    for start in range(0, len(data), BLOCK):
        block = data[start or HEADER : start + BLOCK]
        while len(block) >= HEADER:
            end = HEADER + int.from_bytes(block[4:6], "little")
            pending += block[HEADER:end]
            if block[6] in (1, 4):
                yield Record.FromString(pending)
                pending = b""
            block = block[end:]


def test_the_offline_run_holds_the_results_and_no_speech(sample_run):
    (log,) = sample_run.glob("wandb/offline-run-*/run-*.wandb")
    read, run = list(records(log)), RunFolder(sample_run)
    history = [
        {i.key or i.nested_key[0]: json.loads(i.value_json) for i in r.history.item}
        for r in read
        if r.HasField("history")
    ]
    config = {
        item.key for record in read if record.HasField("run") for item in record.run.config.update
    }
    assert {"model.steps", "data.level"} <= config
    assert "running/cos_rel/auroc_pooled" in history[0]
    assert history[1]["cos_rel/auroc_macro"] == run.summary().metrics["cos_rel"].auroc_macro
    assert {"per_phone", "roc_table", "single_trajectories", "segments_per_second"} <= history[
        -1
    ].keys()
    wrong = numbers(run.table("signals"), "trace")[numbers(run.table(), "label") == 1]
    name = "trajectory/trace/mispronounced_mean"
    logged = {step["flow_time"]: step[name] for step in history if name in step}
    assert logged == pytest.approx(dict(zip(run.summary().times[1:], wrong.mean(0))), rel=1e-5)
    files = [path for path in (sample_run / "wandb").rglob("*") if path.is_file()]
    assert not any(path.suffix == ".wav" or b"rabbit" in path.read_bytes() for path in files)
