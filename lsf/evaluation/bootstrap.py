"""A bootstrap over speakers. Counts are taken once, so that a resample is a matrix product."""

import numpy as np

from lsf.evaluation import auroc

RESAMPLES = 1000
MOST_CLUSTERS = 256  # more speakers than this are resampled in fixed groups


class Bootstrap:
    """The same resamples serve every score, so their differences are paired.

    Each result has the value for the data as it is, then one for each resample. It is NaN where a
    class is missing.
    """

    def __init__(
        self, labels: np.ndarray, phones: np.ndarray, speakers: np.ndarray, recordings: np.ndarray
    ) -> None:
        self.labels = labels
        self.phones = list(auroc.members(phones).values())
        _, first_rows, self.recordings = np.unique(recordings, True, True)
        self.cluster = np.unique(speakers, return_inverse=True)[1] % MOST_CLUSTERS
        self.recording_cluster = self.cluster[first_rows]
        self.clusters = int(self.cluster.max()) + 1
        chances = [1 / self.clusters] * self.clusters
        draws = np.random.default_rng(0).multinomial(self.clusters, chances, RESAMPLES)
        self.weights = np.vstack([np.ones(self.clusters), draws])

    @np.errstate(invalid="ignore", divide="ignore")
    def figures(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """By their names in `accuracy.FIGURES`."""
        per_phone = np.array([self._aurocs(scores, rows) for rows in self.phones])
        within = auroc.group_aurocs(scores, self.labels, self.recordings)
        usable = np.isfinite(within)
        aupr, fpr95 = self._flagging(scores)
        return {
            "auroc_macro": np.nansum(per_phone, 0) / np.isfinite(per_phone).sum(0),
            "auroc_pooled": self._aurocs(scores, np.arange(len(scores))),
            "auroc_within": self._means(within[usable], self.recording_cluster[usable]),
            "aupr": aupr,
            "fpr95": fpr95,
        }

    def mean(self, values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The mean of `values` over the `chosen` segments."""
        return self._means(values[chosen], self.cluster[chosen])

    def interval(self, values: np.ndarray) -> list[float] | None:
        """The 95% percentile interval. One speaker gives none."""
        finite = values[1:][np.isfinite(values[1:])]
        if not len(finite) or self.clusters == 1:
            return None
        return np.quantile(finite, [0.025, 0.975]).tolist()

    def _means(self, values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        return self.weights @ np.bincount(clusters, values, self.clusters) / self._count(clusters)

    def _count(self, clusters: np.ndarray) -> np.ndarray:
        return self.weights @ np.bincount(clusters, minlength=self.clusters)

    def _by_label(self, scores: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = rows[np.isfinite(scores[rows])]
        return rows[self.labels[rows] == 1], rows[self.labels[rows] == 0]

    def _aurocs(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        wrong, right = self._by_label(scores, rows)
        if not (len(wrong) and len(right)):
            return np.full(len(self.weights), np.nan)
        wrong = wrong[scores[wrong].argsort()]
        wrong_scores = scores[wrong]
        wrong_clusters = self.cluster[wrong]
        table = np.zeros((self.clusters, self.clusters))
        for cluster, own in auroc.members(self.cluster[right]).items():
            wins = auroc.wins(wrong_scores, np.sort(scores[right[own]]))
            table[cluster] = np.bincount(wrong_clusters, wins, self.clusters)
        pairs = self._count(wrong_clusters) * self._count(self.cluster[right])
        return (self.weights @ table * self.weights).sum(1) / pairs

    def _flagging(self, scores: np.ndarray) -> np.ndarray:
        """(2, 1 + resamples): AUPR and the false-positive rate at 95% recall."""
        wrong, right = self._by_label(scores, np.arange(len(scores)))
        results = np.full((2, len(self.weights)), np.nan)
        if not (len(wrong) and len(right)):
            return results
        thresholds = np.unique(scores[wrong])

        def flagged(rows: np.ndarray) -> np.ndarray:
            counts = np.zeros((self.clusters, len(thresholds) + 1))
            np.add.at(counts, (self.cluster[rows], thresholds.searchsorted(scores[rows])), 1)
            return counts[:, :-1].cumsum(1)

        found_by_cluster = flagged(wrong)
        false_by_cluster = flagged(right)
        rights = self._count(self.cluster[right])
        for some in np.array_split(range(len(self.weights)), 20):  # to bound the memory
            found = self.weights[some] @ found_by_cluster
            false = self.weights[some] @ false_by_cluster
            results[0, some] = auroc.average_precision(found, false)
            results[1, some] = auroc.false_positive_rate(found, false, rights[some])
        return np.where(np.isfinite(results).all(0), results, np.nan)
