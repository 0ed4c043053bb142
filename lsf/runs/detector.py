"""The LightningModule around a frozen flow."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule

from datamodules.module import Batch, SpeechDataModule
from datamodules.records import InputError, check_choice
from lsf.core.method import Context, Method
from lsf.core.metrics import NEAR_NOISE
from lsf.core.probes import Noise
from lsf.core.solvers import Solver
from lsf.flows.base import Flow
from lsf.flows.f5.checkpoint import Architecture
from lsf.flows.loading import load_flow
from lsf.nn.products import Precision
from lsf.runs.prediction import Prediction, to_prediction
from lsf.scoring.plugins import load_metrics
from lsf.scoring.scorer import Scorer


class Detector(LightningModule):
    """Scores every segment of a batch. `Trainer.predict` returns a `Prediction` for each batch.

    Args:
        flow: `whisper`, `mel`, `wav2vec2`, `f5`, `e2`, a folder from `lsf fit`, or an `lsf.Flow`.
        checkpoint: Local F5-TTS or E2-TTS weights, in place of the released ones.
        architecture: Which model they are, if their path does not say.
        encoder: The hub name or folder of the flow's encoder, if it is kept elsewhere.
        steps: ODE steps from data to noise.
        sway: Below 0, the steps are denser near noise.
        solver: The ODE solver. `euler_ideal` takes the field at the two ends from theory, which
            saves three passes.
        context: Mask one segment at a time as the paper does, every n-th at once, all at once, or
            none.
        stride: That n, for `interleaved`.
        probes: Hutchinson probes for each step; 0 does no Jacobian work and gives no `ll`.
        noise: The probes' distribution, the exact trace, or `local` probes, which are far cheaper
            per segment.
        directions: Directional derivatives for `rdd`, `alpha` and `beta`; 0 leaves them out.
        window: The flow times that the `*_window` metrics cover.
        denoise: Add the denoising contrast with any flow.
        seed: For probes and noise.
        widen: Widen a short segment's mask to the utterance's mean phone length.
        metrics: Your own functions of an `lsf.Trajectory`, or their import paths.
        keep_paths: Keep each segment's path, so that a new geometric score needs no second run.
        baselines: Add GOP-GMM and GOP-CTC-SF.
        ctc: A phone CTC model for the baseline, by hub name or folder, in place of the bundled one.
        precision: Of the matrix products. `auto` is half precision where hardware has it and the
            flow is large.
        compile: Use torch.compile; by default, for large flows on CUDA where it can work.
        frames: Frames in one pass through the flow; by default, what fits the device.
    """

    def __init__(
        self,
        flow: Flow | str = "mel",
        checkpoint: Path | None = None,
        architecture: Architecture | None = None,
        encoder: str | None = None,
        steps: int = Method.steps,
        sway: float = Method.sway,
        solver: Solver = Method.solver,
        context: Context = Method.context,
        stride: int = Method.stride,
        probes: int = Method.probes,
        noise: Noise = Method.noise,
        directions: int = Method.directions,
        window: tuple[float, float] = NEAR_NOISE,
        denoise: bool = Method.denoise,
        seed: int = Method.seed,
        widen: bool = Method.widen,
        metrics: Sequence[str | Callable[..., Any]] = (),
        keep_paths: bool = False,
        baselines: bool = False,
        ctc: str | None = None,
        precision: Precision = "auto",
        compile: bool | None = None,
        frames: int | None = None,
    ) -> None:
        super().__init__()
        check_choice("precision", precision, Precision)
        try:
            self.method = Method(
                steps=steps,
                sway=sway,
                solver=solver,
                context=context,
                stride=stride,
                probes=probes,
                noise=noise,
                directions=directions,
                window=window,
                denoise=denoise,
                seed=seed,
                widen=widen,
            )
        except ValueError as error:
            raise InputError(str(error)) from error
        self.metrics = load_metrics(metrics)
        self.keep_paths = keep_paths
        self.flow = load_flow(flow, checkpoint, architecture, encoder)
        self.baselines = None
        if baselines:
            from lsf.baselines.gop import Baselines  # which needs numba

            self.baselines = Baselines(ctc, self.flow, encoder)
        self.arithmetic = precision
        # Compiled code has no forward-mode derivative.
        self.compiled = False if directions else compile
        self.frames = frames

    def setup(self, stage: str) -> None:
        if self.trainer.precision != "32-true":
            raise InputError(
                "the trainer's precision would round times and the ODE's state;"
                " use the model's own (--model.precision)"
            )
        data = getattr(self.trainer, "datamodule", None)
        if isinstance(data, SpeechDataModule):
            self.plan(data)

    def plan(self, data: SpeechDataModule) -> None:
        """Tell the data what its batches cost, and who places the phones."""
        if data.aligner == "follow" and not self.flow.follows_reader:
            raise InputError("this flow cannot follow a reader; use --data.aligner forced")
        data.model_follows = self.flow.follows_reader
        data.model_realigns = self.baselines is not None
        data.trajectories = self.method.most_trajectories

    @torch.inference_mode(False)
    def on_predict_start(self) -> None:
        if self.device.type == "mps":  # which has no float64
            self.cpu()
        torch.backends.cudnn.allow_tf32 = self.arithmetic != "fp32"
        self.flow.freeze(self.arithmetic, self.compiled)
        self.scorer = Scorer(
            self.flow, self.method, self.baselines, self.frames, self.metrics, self.keep_paths
        )

    def predict_step(self, batch: Batch) -> Prediction:
        results = self.scorer(batch.recordings, batch.level)
        return to_prediction(batch.recordings, results, batch.skipped, self.flow.calibration)
