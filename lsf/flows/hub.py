"""Files from the Hugging Face hub. A cached copy is used without contacting it."""

from contextlib import suppress
from pathlib import Path

from datamodules.records import InputError


def fetch(repository: str, filename: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, filename)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, filename))
    except Exception as error:  # the hub client raises its own errors, httpx's and OSError
        reason = str(error).strip().partition("\n")[0]
        address = f"https://huggingface.co/{repository}"
        raise InputError(f"could not get {filename} from {address}: {reason}") from error


def model_folder(name: str) -> Path:
    """A transformers model's folder: `name` itself, or the download of that name."""
    if Path(name).is_dir():
        return Path(name)
    folder = fetch(name, "config.json").parent
    if not (folder / "pytorch_model.bin").exists():
        with suppress(InputError):
            return fetch(name, "model.safetensors").parent
    return fetch(name, "pytorch_model.bin").parent
