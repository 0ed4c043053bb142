"""The LightningModule around a frozen flow."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule

from datamodules.module import Batch
from datamodules.records import Skipped
from lsf.baselines.columns import Baselines
from lsf.core.metrics import NEAR_NOISE
from lsf.core.probes import Noise
from lsf.core.whitening import Solver
from lsf.evaluation.rows import Prediction, to_table
from lsf.flows.f5_checkpoint import Architecture
from lsf.flows.loading import load_flow
from lsf.flows.products import Precision
from lsf.method import Context, Method
from lsf.scorer import Level, Scorer, Scores


class Detector(LightningModule):
    """
    Args:
        flow: `mel`, `wav2vec2`, `f5` or a folder written by `lsf fit`.
        checkpoint: Local F5-TTS weights, in place of the released ones.
        architecture: Which F5-TTS they are, if their path does not say.
        encoder: The hub name or folder of the flow's encoder, if it is kept elsewhere.
        steps: ODE steps from data to noise.
        sway: Below 0, the steps are denser near noise.
        solver: The ODE solver. `euler_ideal` takes the field at the two ends from theory, which saves three passes.
        context: Mask one segment at a time as the paper does, every n-th at once, or all at once.
        stride: That n, for `interleaved`.
        probes: Hutchinson probes for each step; 0 does no Jacobian work and gives no `ll`.
        noise: The probes' distribution, the exact trace, or `local` probes, which are far cheaper per segment.
        directions: Directional derivatives for `rdd`, `alpha` and `beta`; 0 leaves them out.
        window: The flow times that the `*_window` metrics cover.
        denoise: Add the denoising contrast with F5-TTS too.
        seed: For probes and noise.
        baselines: Add GOP-GMM and GOP-CTC-SF.
        ctc: A phone CTC model for the baseline, by hub name or folder, in place of the bundled head.
        precision: Of the matrix products. `auto` is half precision where hardware has it and the flow is large.
        compile: Use torch.compile; by default, for large flows on CUDA.
        frames: Frames in one pass through the flow; by default, what fits the device.
        level: Score phones or whole words.
    """

    def __init__(
        self,
        flow: str = "mel",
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
        baselines: bool = False,
        ctc: str | None = None,
        precision: Precision = "auto",
        compile: bool | None = None,
        frames: int | None = None,
        level: Level = "phone",
    ) -> None:
        given = locals()
        super().__init__()
        self.method = Method(**{field.name: given[field.name] for field in fields(Method)})
        self.flow = load_flow(flow, checkpoint, architecture, encoder)
        self.baselines = Baselines(ctc, getattr(self.flow, "front_end", None)) if baselines else None
        self.arithmetic, self.compiled, self.frames, self.level = precision, compile, frames, level

    def on_predict_start(self) -> None:
        torch.backends.cudnn.allow_tf32 = self.arithmetic != "fp32"
        # Compiled code has no forward-mode derivative.
        self.flow.dit.freeze(self.arithmetic, False if self.method.directions else self.compiled)
        self.scorer = Scorer(self.flow, self.method, self.baselines, self.frames)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch  # waveforms stay on the CPU; the flow moves its own features

    def predict_step(self, batch: Batch) -> Prediction:
        results = list(zip(batch.recordings, self.scorer(batch.recordings, self.level)))
        skipped = [Skipped(recording.id, str(e)) for recording, e in results if not isinstance(e, Scores)]
        scored = [(recording, scores) for recording, scores in results if isinstance(scores, Scores)]
        seconds = {recording.id: recording.seconds for recording, _ in scored}
        return Prediction(to_table(scored), seconds, batch.skipped + skipped)
