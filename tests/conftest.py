import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from backbones import SMALL, released, stock
from hypothesis import settings
from safetensors.torch import save_file

import lsf
from datamodules.corpora import SAMPLE, read_corpus
from datamodules.preparation import prepare
from datamodules.pronunciation.lexicon import Lexicon
from lsf.flows.loading import load_flow

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
LSF = [sys.executable, "-m", "lsf"]
settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    for item in items:
        if "cuda" in item.keywords and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="needs a CUDA device"))


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    os.environ.update(LSF_CACHE=str(folder), WANDB_MODE="disabled", WANDB_ERROR_REPORTING="false")
    os.environ.update(
        WANDB_CACHE_DIR=str(folder), WANDB_CONFIG_DIR=str(folder), OMP_NUM_THREADS="1"
    )
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def reference():
    path = SHARED / "reference/paper_protocol.py"
    if not path.exists():
        pytest.skip("needs the reference protocol in ../shared/reference")
    spec = importlib.util.spec_from_file_location("paper_protocol", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def recordings():
    return [prepare(utterance, Lexicon()) for utterance in read_corpus("manifest", SAMPLE)]


@pytest.fixture(scope="session")
def mel_flow():
    return load_flow("mel")


@pytest.fixture(scope="session")
def assess():
    return lsf.Assessor()


@pytest.fixture(scope="session", params=["whisper", "mel"])
def either(request, assess):
    return assess if request.param == "whisper" else lsf.Assessor(request.param)


@pytest.fixture
def launch():
    """Starts Chromium with the given flags."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield lambda *flags: playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="session")
def sample_run(tmp_path_factory):
    """The bundled sample, scored once through the real command with default settings."""
    out = tmp_path_factory.mktemp("runs") / "sample"
    environment = {name: value for name, value in os.environ.items() if name != "WANDB_MODE"}
    result = shell("predict", "--out", out, env=environment)
    assert result.returncode == 0, result.stderr
    return out


@pytest.fixture(scope="session")
def speakers(tmp_path_factory):
    """The sample's manifest, with each utterance given to a speaker of its own."""
    header, *rows = SAMPLE.read_text().splitlines()
    rows = [row.replace(",john,", f",{i},") for i, row in enumerate(rows)]
    path = tmp_path_factory.mktemp("speakers") / "list.csv"
    path.write_text("\n".join([header, *(r.replace(",", f",{SAMPLE.parent}/", 1) for r in rows)]))
    return path


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = Wav2Vec2Config(intermediate_size=32, conv_dim=[32] * 7, **sizes)
    folder = tmp_path_factory.mktemp("encoder")
    Wav2Vec2Model(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """A small F5-TTS with random weights, under the released file's name."""
    path = tmp_path_factory.mktemp("f5") / "model_1250000.safetensors"
    save_file(released(stock(**SMALL)), path)
    return path


def shell(*arguments, **options):
    return subprocess.run(
        [*LSF, *map(str, arguments)], capture_output=True, text=True, timeout=400, **options
    )


def call(*arguments):
    """Run a command in this process, which saves importing Lightning again."""
    importlib.import_module(f"lsf.commands.{arguments[0]}").main([str(a) for a in arguments[1:]])
