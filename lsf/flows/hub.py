"""Files from the Hugging Face hub. A cached copy is used without contacting it."""

from pathlib import Path

from datamodules.records import InputError


def fetch(repository: str, filename: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, filename)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, filename))
    except Exception as error:  # the hub client raises its own errors, httpx's and OSError
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"could not get {filename} from https://huggingface.co/{repository}: {reason}") from error
