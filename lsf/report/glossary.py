"""What each metric and figure means, in a sentence."""

import re

METRIC_MEANINGS = {
    "ll": "The segment's log likelihood under the flow, per frame",
    "prior": "How likely the end of its path is as Gaussian noise",
    "rad": "How near the end of its path is to the usual distance from the origin",
    "disp": "How straight its path is: displacement over path length",
    "cos": "How steadily its path points from noise to data",
    "rdd": "How little the field changes when the segment is nudged",
    "alpha": "How alike neighbouring frames respond to a nudge",
    "beta": "How alike the response to a nudge is from step to step",
    "denoise": "How much better the flow denoises the segment with the text than without it",
    "rival": "How much better the flow denoises it as the expected phone than as its rivals",
    "posterior": "The listener's mean log probability of the expected phone",
    "lattice": "The log probability of the expected phone in its word, by CTC",
    "combined": "The sum of rival_pooled and posterior_pooled",
    "grade": "The grade from 0 to 100, which is trained on experts' ratings",
    "score": "The flow's best metric",
    "gop_gmm": "Baseline: goodness of pronunciation under a GMM acoustic model",
    "gop_ctc_s": "Baseline: segmentation-free CTC, against substitutions",
    "gop_ctc_sf": "Baseline: segmentation-free CTC, against substitutions and deletion",
    "gop_ctc_sdi": "Baseline: segmentation-free CTC, against any other string",
}
SUFFIX_MEANINGS = {
    "_window": ", near the noise end only",
    "_rel": "; with the text, less the same without it",
    "_pooled": ", averaged with its word and its recording",
}
# By their names in `Accuracy`: a heading and its meaning.
FIGURE_MEANINGS = {
    "auroc_macro": (
        "Macro AUROC",
        "The mean of each phone's own AUROC, as in the paper's Table 1.",
    ),
    "auroc_pooled": ("Pooled AUROC", "One AUROC over all segments."),
    "auroc_within": ("Within", "The mean AUROC inside a recording. A speaker's level cannot help."),
    "aupr": ("AUPR", "The mean precision over all recalls. Chance is the share of errors."),
    "fpr95": ("FPR at 95%", "Correct segments flagged to find 95% of the errors. Lower is better."),
}


def explain(metric: str) -> str:
    stem = re.sub("(_window)?(_rel|_pooled)?$", "", metric, count=1)
    suffixes = "".join(said for suffix, said in SUFFIX_MEANINGS.items() if suffix in metric)
    return f"{METRIC_MEANINGS.get(stem, 'A metric of your own')}{suffixes}."
