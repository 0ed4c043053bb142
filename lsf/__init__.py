"""Lagrangian sub-flows: `score` a recording's phones, or `diagnose` the parts of any sample under any flow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datamodules.records import InputError
    from lsf.assessment import Assessor, score
    from lsf.core.api import diagnose, patches, spans

__all__ = ["Assessor", "InputError", "diagnose", "patches", "score", "spans"]
_HOMES = {"Assessor": "lsf.assessment", "score": "lsf.assessment", "InputError": "datamodules.records"}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `lsf --help` needs no torch and `diagnose` no speech packages."""
    if name not in __all__:
        raise AttributeError(f"module 'lsf' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "lsf.core.api")), name)
