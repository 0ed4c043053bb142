"""Files from the Hugging Face hub. A cached copy is used without contacting it."""

import os
from contextlib import suppress
from pathlib import Path

from datamodules.records import InputError

# The commits that the bundled weights were trained on.
PINNED = {
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "facebook/wav2vec2-base-960h": "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
}


def fetch(repository: str, filename: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = PINNED.get(repository)
    try:
        cached = try_to_load_from_cache(repository, filename, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(repository, filename, revision=revision))
    except Exception as error:  # the hub client raises its own errors, httpx's and OSError
        reason = str(error).strip().partition("\n")[0]
        address = f"https://huggingface.co/{repository}"
        raise InputError(f"could not get {filename} from {address}: {reason}") from error


def model_folder(name: str) -> Path:
    """A transformers model's folder: `name` itself, or the download of that name."""
    if Path(name).is_dir():
        return Path(name)
    if Path(name).is_absolute() or name.startswith("."):
        raise InputError(f"{name}: no such folder; say where the encoder is now")
    folder = fetch(name, "config.json").parent
    if not (folder / "pytorch_model.bin").exists():
        with suppress(InputError):
            return fetch(name, "model.safetensors").parent
    return fetch(name, "pytorch_model.bin").parent
