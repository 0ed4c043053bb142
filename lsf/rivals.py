"""The contrast with rival phones: does the flow denoise a segment better when told to expect another phone?"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from datamodules.phones import SILENCE
from lsf.flows.phone_flow import CLASSES, PhoneFlow, PhoneSample, phone_classes
from lsf.pooling import pool
from lsf.rows import Packer, Row

RIVALS = 4
TURNS = 2  # every second phone is replaced at once, so that its neighbours stay as expected
SHARPNESS, MARGIN = 6.0, 2.5  # from an error per channel to log odds; chosen on validation speakers
UNSPOKEN = -12.0  # the log probability of a phone whose word is missing


def contrast(
    packer: Packer, samples: Sequence[PhoneSample], seed: int
) -> Iterator[tuple[dict[str, np.ndarray], list[str]]]:
    """For each sample, the phone-level metrics and the phone that was heard in each segment.

    `rival` is the flow's alone and `posterior` the frame classifier's alone; `combined` pools their sum.
    """
    candidates, posteriors = zip(*map(_shortlist, samples))
    errors = _errors(packer, samples, candidates, seed)
    for sample, classes, posterior, error in zip(samples, candidates, posteriors, errors):
        recording, fit = sample.recording, -SHARPNESS * error / sample.features.shape[1]
        spoken = np.array([segment.spoken for segment in recording.segments])
        odds = fit[:, 0] - fit[:, 1:].mean(1) - MARGIN
        rival, expected = (np.where(spoken, own, UNSPOKEN) for own in (logsigmoid(odds), posterior[:, 0].double()))
        best = classes.gather(1, (fit + posterior).argmax(1, keepdim=True))[:, 0].tolist()
        columns = {"rival": rival, "rival_pooled": pool(rival, recording)}
        columns |= {"posterior": expected, "posterior_pooled": pool(expected, recording)}
        columns["combined"] = columns["rival_pooled"] + columns["posterior_pooled"]
        yield columns, [CLASSES[i] if said else SILENCE for i, said in zip(best, spoken)]


def _shortlist(sample: PhoneSample) -> tuple[Tensor, Tensor]:
    """(phones, 1 + rivals): the expected class and the likeliest others, with their mean log posteriors."""
    expected, frames = phone_classes(sample.recording.segments)[:, None], sample.posteriors.cpu()
    means = torch.stack([frames[first:last].mean(0) for first, last in sample.spans.tolist()])
    classes = torch.cat([expected, means.scatter(1, expected, -torch.inf).topk(RIVALS).indices], 1)
    return classes, means.gather(1, classes)


def _errors(packer: Packer, samples: Sequence[PhoneSample], candidates: Sequence[Tensor], seed: int) -> list[Tensor]:
    """The denoising error of each phone under each of its candidates, with all phones masked."""
    flow, rows, wanted, slot = packer.flow, [], [], 0
    assert isinstance(flow, PhoneFlow)
    for sample, classes in zip(samples, candidates):
        phones = torch.arange(len(classes))
        turns = [phones % TURNS == turn for turn in range(TURNS)]
        variants = [classes[:, r].where(turn, classes[:, 0]) for r in range(1, RIVALS + 1) for turn in turns]
        texts = flow.embed(flow.tokens(sample, torch.stack([classes[:, 0], *variants])))
        slots = slot + torch.arange(len(texts) * len(phones)).view(len(texts), -1)
        rows += [Row(sample.features, text, sample.spans, own) for text, own in zip(texts, slots)]
        swapped = slots[1:].unflatten(0, (RIVALS, TURNS))[:, phones % TURNS, phones]
        wanted.append(torch.cat([slots[:1], swapped]).T)
        slot += slots.numel()
    errors = packer.gather(rows, lambda one: {"error": one.denoising_error(seed)})["error"]
    return [errors[own] for own in wanted]
