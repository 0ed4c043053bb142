"""Lagrangian sub-flows: `score` a recording's phones, or `diagnose` the parts of any sample."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# Lightning's imports load onnxruntime if it is installed, and that reports to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from datamodules.module import SpeechDataModule as SpeechDataModule
    from datamodules.records import Clip as Clip
    from datamodules.records import InputError as InputError
    from datamodules.records import Recording as Recording
    from datamodules.records import Segment as Segment
    from datamodules.records import Utterance as Utterance
    from lsf.core.api import diagnose as diagnose
    from lsf.core.diagnosis import Diagnosis as Diagnosis
    from lsf.core.masks import patches as patches
    from lsf.core.masks import spans as spans
    from lsf.core.method import Method as Method
    from lsf.core.trajectory import Trajectory as Trajectory
    from lsf.flows.base import Flow as Flow
    from lsf.flows.base import PhoneScores as PhoneScores
    from lsf.flows.base import Row as Row
    from lsf.flows.base import Sample as Sample
    from lsf.flows.f5.stock import StockFlow as StockFlow
    from lsf.flows.loading import load_flow as load_flow
    from lsf.flows.phone.design import Design as Design
    from lsf.runs.auroc import AUROC as AUROC
    from lsf.runs.detector import Detector as Detector
    from lsf.runs.folder import RunFolder as RunFolder
    from lsf.runs.prediction import Prediction as Prediction
    from lsf.runs.writer import RunWriter as RunWriter
    from lsf.scoring.assessment import Assessment as Assessment
    from lsf.scoring.assessor import Assessor as Assessor
    from lsf.scoring.assessor import score as score
    from lsf.scoring.scorer import Scorer as Scorer
    from lsf.training.matching import FlowMatching as FlowMatching
else:
    _EXPORTS = {
        "datamodules.module": ["SpeechDataModule"],
        "datamodules.records": ["Clip", "InputError", "Recording", "Segment", "Utterance"],
        "lsf.core.api": ["diagnose"],
        "lsf.core.diagnosis": ["Diagnosis"],
        "lsf.core.masks": ["patches", "spans"],
        "lsf.core.method": ["Method"],
        "lsf.core.trajectory": ["Trajectory"],
        "lsf.flows.base": ["Flow", "PhoneScores", "Row", "Sample"],
        "lsf.flows.f5.stock": ["StockFlow"],
        "lsf.flows.loading": ["load_flow"],
        "lsf.flows.phone.design": ["Design"],
        "lsf.runs.auroc": ["AUROC"],
        "lsf.runs.detector": ["Detector"],
        "lsf.runs.folder": ["RunFolder"],
        "lsf.runs.prediction": ["Prediction"],
        "lsf.runs.writer": ["RunWriter"],
        "lsf.scoring.assessment": ["Assessment"],
        "lsf.scoring.assessor": ["Assessor", "score"],
        "lsf.scoring.scorer": ["Scorer"],
        "lsf.training.matching": ["FlowMatching"],
    }
    _HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        """Imports on first use: `lsf --help` needs no torch, and `diagnose` no speech packages."""
        if name not in _HOMES:
            raise AttributeError(f"module 'lsf' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
