"""Does the flow denoise a segment better when it is told to expect a rival phone?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from datamodules.phones import SILENCE
from lsf.flows.base import Denoiser, PhoneScores, Row, Sample
from lsf.flows.phone.inventory import Inventory
from lsf.flows.pooling import pool

RIVALS = 4
TURNS = 2  # every second phone is replaced at once, so that its neighbours stay as expected
# From an error per channel to log odds; chosen on validation speakers.
SHARPNESS = 6.0
MARGIN = 2.5
UNSPOKEN = -12.0  # the log probability of a phone that is missing


@dataclass(frozen=True)
class PhoneSample(Sample):
    classes: Tensor  # (phones,), as expected
    posteriors: Tensor  # (frames, classes), in logs
    spelling: Tensor  # the same for CTC, if the listener has it


class Shortlist(NamedTuple):
    """(phones, 1 + rivals): the expected class, then the likeliest others."""

    classes: Tensor
    posteriors: Tensor  # the mean over the segment, in logs


def contrast(
    samples: Sequence[PhoneSample],
    expecting: Callable[[Sample, Tensor], Tensor],
    denoise: Denoiser,
    inventory: Inventory,
) -> list[PhoneScores]:
    """`rival` is the field's alone and `posterior` the frame classifier's; `combined` adds them."""
    shortlists = [_shortlist(sample) for sample in samples]
    variants = [_variants(shortlist.classes) for shortlist in shortlists]
    rows = [
        Row(sample.features, condition, sample.spans, masked=sample.spans)
        for sample, classes in zip(samples, variants)
        for condition in expecting(sample, classes)
    ]
    errors = iter(denoise(rows))
    return [
        _scores(sample, shortlist, _by_candidate(list(islice(errors, len(own)))), inventory)
        for sample, shortlist, own in zip(samples, shortlists, variants)
    ]


def _shortlist(sample: PhoneSample) -> Shortlist:
    expected = sample.classes[:, None]
    frames = sample.posteriors.cpu()
    means = torch.stack([frames[first:last].mean(0) for first, last in sample.spans.tolist()])
    count = min(RIVALS, means.shape[1] - 1)
    rivals = means.scatter(1, expected, -torch.inf).topk(count).indices
    classes = torch.cat([expected, rivals], 1)
    return Shortlist(classes, means.gather(1, classes))


def _variants(candidates: Tensor) -> Tensor:
    """(1 + rivals * turns, phones): the expected classes, then each rival in each turn."""
    expected, *rivals = candidates.T
    turn_of = torch.arange(len(expected)) % TURNS
    replaced = [rival.where(turn_of == turn, expected) for rival in rivals for turn in range(TURNS)]
    return torch.stack([expected, *replaced])


def _by_candidate(errors: list[Tensor]) -> Tensor:
    """From one row for each variant to (phones, 1 + rivals)."""
    phones = torch.arange(len(errors[0]))
    replaced = torch.stack(errors[1:]).unflatten(0, (-1, TURNS))[:, phones % TURNS, phones]
    return torch.cat([errors[0][None], replaced]).T


def _scores(
    sample: PhoneSample, shortlist: Shortlist, errors: Tensor, inventory: Inventory
) -> PhoneScores:
    recording = sample.recording
    channels = sample.features.shape[1]
    fit = -SHARPNESS * errors / channels
    log_odds = fit[:, 0] - fit[:, 1:].mean(1) - MARGIN
    spoken = np.array([segment.spoken for segment in recording.segments])
    rival = np.where(spoken, logsigmoid(log_odds), UNSPOKEN)
    posterior = np.where(spoken, shortlist.posteriors[:, 0].double(), UNSPOKEN)
    metrics = {
        "rival": rival,
        "rival_pooled": pool(rival, recording),
        "posterior": posterior,
        "posterior_pooled": pool(posterior, recording),
    }
    metrics["combined"] = metrics["rival_pooled"] + metrics["posterior_pooled"]
    winners = (fit + shortlist.posteriors).argmax(1, keepdim=True)
    best = shortlist.classes.gather(1, winners)[:, 0].tolist()
    heard = [inventory.names[i] if said else SILENCE for i, said in zip(best, spoken)]
    return PhoneScores(metrics, heard)
