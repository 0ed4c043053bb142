"""From a flow's raw score to a grade from 0 to 100, and to a verdict."""

from dataclasses import dataclass

import numpy as np

from datamodules.records import InputError

FALSE_ALARMS = 0.05  # the share of correct phones to flag, by default
PASS_MARK = 50.0
SHARES = np.linspace(0, 0.5, 201)


@dataclass(frozen=True)
class Calibration:
    """A rising curve from scores to grades, and the scores of correct speech."""

    scores: list[float]  # the curve's knots
    grades: list[float]
    correct: list[float]  # quantiles of the score on correct speech, at `SHARES`

    def grade(self, scores: np.ndarray, false_alarms: float) -> np.ndarray:
        """From 0 to 100 in tenths, and under `PASS_MARK` exactly where the score is flagged."""
        threshold = self.threshold(false_alarms)
        pivot = float(np.interp(threshold, self.scores, self.grades).clip(1e-6, 100 - 1e-6))
        ratings = np.interp(scores, self.scores, self.grades)
        grades = np.interp(ratings, [0, pivot, 100], [0, PASS_MARK, 100]).round(1)
        return np.where(
            scores < threshold, grades.clip(max=PASS_MARK - 0.1), grades.clip(PASS_MARK)
        )

    def threshold(self, false_alarms: float) -> float:
        """The score that this share of correct phones falls below."""
        if not 0 < false_alarms <= SHARES[-1]:
            raise InputError(
                f"the false-alarm rate must be above 0 and at most 0.5, not {false_alarms}"
            )
        return float(np.interp(false_alarms, SHARES, self.correct))
