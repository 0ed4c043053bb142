"""From a flow's raw score to a grade from 0 to 100, and to a verdict."""

from dataclasses import dataclass

import numpy as np

from datamodules.records import InputError

FALSE_ALARMS = 0.05  # the share of correct phones to flag, by default
SHARES = np.linspace(0, 0.5, 201)


@dataclass(frozen=True)
class Calibration:
    scores: list[float]  # knots of a rising curve ...
    grades: list[float]  # ... to the mean rating of phones with that score
    correct: list[float]  # quantiles of the score on correct speech, at `SHARES`

    @classmethod
    def fit(cls, scores: np.ndarray, grades: np.ndarray, correct: np.ndarray) -> "Calibration":
        """Isotonic regression on bins that are narrow at the low end, where phones are few."""
        from scipy.optimize import isotonic_regression

        order = scores.argsort()
        edges = np.unique((np.linspace(0, 1, 21)[1:-1] ** 2 * len(order)).astype(int))
        bins = [members for members in np.split(order, edges) if len(members)]
        means = [grades[members].mean() for members in bins]
        rising = isotonic_regression(means, weights=[len(members) for members in bins]).x
        centres = [scores[members].mean() for members in bins]
        knots = [scores.min() - 1e-3, *centres, scores.max() + 1e-3]
        columns = knots, [0, *rising, 100], np.quantile(scores[correct], SHARES)
        return cls(*(np.round(column, 4).tolist() for column in columns))

    def grade(self, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, self.scores, self.grades)

    def threshold(self, false_alarms: float) -> float:
        """The score that this share of correct phones falls below."""
        if not 0 < false_alarms <= SHARES[-1]:
            raise InputError(
                f"the false-alarm rate must be above 0 and at most 0.5, not {false_alarms}"
            )
        return float(np.interp(false_alarms, SHARES, self.correct))
