"""How `lsf score` behaves on clean speech, swapped phones, wrong text and cut-off recordings.

python benchmarks/detection.py SPEECHOCEAN762 NATIVE [--split test] [--count 200]
"""

import argparse
import random
from dataclasses import replace
from pathlib import Path

import numpy as np

from datamodules.alignment.forced import align
from datamodules.corpora import read_corpus
from datamodules.module import SpeechDataModule
from datamodules.phones import PHONES
from datamodules.preparation import prepare
from datamodules.records import InputError, Recording, Segment
from lsf.evaluation.bootstrap import Bootstrap
from lsf.scoring.assessor import Assessor


def expecting(recording, words, samples=None):
    """The same audio, aligned again to other words."""
    samples = recording.samples if samples is None else samples
    aligned = align(samples, recording.rate, words)
    segments = tuple(
        Segment(p.phone, p.start, p.end, words[p.word].text, p.word, i)
        for i, p in enumerate(aligned)
    )
    return replace(recording, samples=samples, segments=segments)


def swaps(assessor, pairs, chance):
    """One expected phone of each utterance becomes a random other one."""
    rows, heard, neighbours = [], [], []
    for utterance, recording in pairs:
        before, target = assessor.grade(recording), chance.choice(recording.segments)
        other = chance.choice([phone for phone in PHONES if phone != target.phone])
        phones = tuple(
            other if s is target else s.phone for s in recording.words[target.word_index]
        )
        words = [
            replace(w, pronunciations=(phones,)) if i == target.word_index else w
            for i, w in enumerate(utterance.words)
        ]
        after, i = assessor.grade(expecting(recording, words)), target.index
        rows += [(x, 0, recording.speaker) for x in before.raw.metrics["score"]]
        rows.append((after.raw.metrics["score"][i], 1, recording.speaker))
        heard.append(
            (
                after.phones[i].heard == target.phone,
                after.raw.heard[i] == target.phone,
                after.phones[i].mispronounced,
            )
        )
        near = [j for j in (i - 1, i + 1) if 0 <= j < len(after.phones)]
        neighbours += [
            (before.phones[j].mispronounced, after.phones[j].mispronounced) for j in near
        ]
    scores, labels, speakers = map(np.array, zip(*rows))
    bootstrap = Bootstrap(labels, np.zeros(len(labels)), speakers, speakers)
    area = bootstrap.figures(scores)["auroc_pooled"]
    print(f"{len(heard)} swaps: AUROC {area[0]:.3f} {np.round(bootstrap.interval(area), 3)}")
    print(
        "  true phone heard {:.1%} (in a run's column {:.1%}), flagged {:.1%}".format(
            *np.mean(heard, 0)
        )
    )
    print("  neighbours flagged {:.1%} before, {:.1%} after".format(*np.mean(neighbours, 0)))


def mismatches(assessor, pairs):
    """The share of phones flagged among those that were never said; a refusal counts as all."""

    def flagged(recording, words, samples, first):
        try:
            return np.mean(
                [
                    p.mispronounced
                    for p in assessor.grade(expecting(recording, words, samples)).phones[first:]
                ]
            )
        except InputError:
            return 1.0

    wrong, halves = [], []
    for (utterance, recording), (other, _) in zip(pairs, pairs[1:] + pairs[:1]):
        wrong.append(flagged(recording, other.words, None, 0))
        middle = recording.words[len(recording.words) // 2][0]
        halves.append(
            flagged(
                recording,
                utterance.words,
                recording.samples[: round(middle.start * recording.rate)],
                middle.index,
            )
        )
    for name, shares in (("Wrong text", wrong), ("Cut off halfway", halves)):
        print(
            f"{name} ({len(shares)}): {np.mean(shares):.1%} flagged or refused,",
            f"least {min(shares):.0%}",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("native", type=Path, help="a folder corpus of correct native speech")
    parser.add_argument("--flow", default="wav2vec2")
    parser.add_argument("--split", default="test")
    parser.add_argument("--speakers", default="all")
    parser.add_argument("--count", type=int, default=200)
    options = parser.parse_args()
    assessor, chance = Assessor(options.flow), random.Random(0)
    data = SpeechDataModule(
        options.corpus, "speechocean762", options.split, speakers=options.speakers
    )
    clean = [utterance for utterance in data.utterances if min(utterance.ratings) >= 1.6]
    clean = chance.sample(clean, min(options.count, len(clean)))
    pairs = [(u, r) for u, r in zip(clean, data.stream(clean)) if isinstance(r, Recording)]
    swaps(assessor, pairs, chance)
    mismatches(assessor, pairs[:30])
    native = [
        p.mispronounced
        for u in read_corpus("folder", options.native)
        for p in assessor.grade(prepare(u, data.lexicon))
    ]
    print(f"Native speech: {np.mean(native):.1%} of {len(native)} phones flagged")


if __name__ == "__main__":
    main()
