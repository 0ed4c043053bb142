"""A bootstrap over speakers. Wins are counted once for each pair of speakers, so a resample is a matrix product."""

import numpy as np

from lsf.evaluation.auroc import members, wins

RESAMPLES = 1000
MOST_CLUSTERS = 256  # more speakers than this are resampled in fixed groups


class Bootstrap:
    """The same resamples serve every score, so their differences are paired."""

    def __init__(self, labels: np.ndarray, phones: np.ndarray, speakers: np.ndarray) -> None:
        self.labels, self.phones = labels, list(members(phones).values())
        self.cluster = (np.unique(speakers, return_inverse=True)[1] % MOST_CLUSTERS).astype(np.uint8)
        self.clusters = int(self.cluster.max()) + 1
        draws = np.random.default_rng(0).multinomial(self.clusters, [1 / self.clusters] * self.clusters, RESAMPLES)
        self.weights = np.vstack([np.ones(self.clusters), draws])  # row 0 is the data as it is

    def aurocs(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """Macro and pooled AUROC of the data, then of each resample; NaN where a class is missing."""
        per_phone = np.array([self._aurocs(scores, index) for index in self.phones])
        with np.errstate(invalid="ignore"):
            macro = np.nansum(per_phone, 0) / np.isfinite(per_phone).sum(0)
        return {"macro": macro, "pooled": self._aurocs(scores, np.arange(len(scores)))}

    def interval(self, values: np.ndarray) -> list[float] | None:
        """The 95% percentile interval. One speaker gives none."""
        finite = values[1:][np.isfinite(values[1:])]
        return np.quantile(finite, [0.025, 0.975]).tolist() if len(finite) and self.clusters > 1 else None

    def _aurocs(self, scores: np.ndarray, index: np.ndarray) -> np.ndarray:
        wrong, right = (index[(self.labels[index] == label) & np.isfinite(scores[index])] for label in (1, 0))
        if not (len(wrong) and len(right)):
            return np.full(len(self.weights), np.nan)
        wrong = wrong[scores[wrong].argsort()]
        low, owners, table = scores[wrong], self.cluster[wrong], np.zeros((self.clusters, self.clusters))
        for cluster, own in members(self.cluster[right]).items():
            table[cluster] = np.bincount(owners, wins(low, np.sort(scores[right[own]])), self.clusters)
        counts = [self.weights @ np.bincount(self.cluster[rows], minlength=self.clusters) for rows in (wrong, right)]
        with np.errstate(invalid="ignore"):
            return (self.weights @ table * self.weights).sum(1) / (counts[0] * counts[1])
