"""The baselines as columns of a run."""

import numpy as np
import torch
from torch import nn

from datamodules.phones import PHONES, to_phone
from datamodules.records import Recording
from lsf.baselines.ctc import BundledCTC, HubCTC
from lsf.baselines.gmm import gop_gmm
from lsf.baselines.segmentation_free import gop_ctc
from lsf.flows.pooling import pool


class Baselines(nn.Module):
    """`ctc` names a phone CTC model, in place of the bundled head.

    That head shares the encoder in `flow` if it can, or else takes `encoder` if that is the one.
    """

    def __init__(
        self, ctc: str | None = None, flow: nn.Module | None = None, encoder: str | None = None
    ) -> None:
        super().__init__()
        self.identity = ctc or True
        self.ctc = (HubCTC(ctc) if ctc else BundledCTC(flow, encoder)).eval()

    @torch.no_grad()
    def forward(self, recording: Recording) -> dict[str, np.ndarray]:
        """One value for each phone."""
        labels = np.array([PHONES.index(to_phone(s.phone)) for s in recording.segments])
        ctc = gop_ctc(self.ctc(recording).double().log_softmax(-1).cpu().numpy(), labels)
        return {
            "gop_gmm": gop_gmm(recording),
            "gop_ctc_s": ctc["s"],
            "gop_ctc_sf": ctc["sd"],
            "gop_ctc_sdi": ctc["sdi"],
            "gop_ctc_sf_pooled": pool(ctc["sd"], recording),
        }
