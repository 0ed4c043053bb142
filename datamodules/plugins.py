"""The user's own flows, metrics and readers, by import path."""

import hashlib
import inspect
import pkgutil
import sys
from pathlib import Path
from typing import Any

from datamodules.records import InputError


def search_working_folder() -> None:
    """Let import paths name files in the working folder, after all installed packages."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def import_plugin(path: str) -> Any:
    """The class, function or object that a path such as `mine.my_metric` names."""
    search_working_folder()
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {path!r}: {error}") from error


def fingerprint(plugin: Any) -> str:
    """The name of a class or function with a hash of its file, so that an edit is noticed."""
    try:
        source = inspect.getsource(sys.modules[plugin.__module__])
    except (OSError, TypeError, KeyError):  # typed at a prompt
        source = ""
    return f"{plugin.__name__} {hashlib.sha256(source.encode()).hexdigest()[:8]}"
