"""A trial's out-of-fold figures, under the names that MLflow shows."""

import numpy as np
from sklearn.metrics import average_precision_score, matthews_corrcoef, roc_auc_score

from resight.data.pairs import STATES
from resight.learning.model import PROBABILITIES
from resight.learning.rules import photobomb_rows
from resight.learning.trial import Trial


def measure_trial(trial: Trial) -> dict[str, float]:
    """Names with no prefix are for the match state, on the evaluation pairs."""
    table, verdicts = trial.table, trial.verdicts
    label, evaluation, ranked = (table[column].to_numpy() for column in ("label", "evaluation", "ranked"))
    positive, states = label == "positive", np.array(STATES)
    metrics = {}
    for view, shares in trial.match_state.shares.items():
        prefix = "" if view == "given" else f"{view}/"
        metrics[f"{prefix}average_precision"] = average_precision_score(positive[evaluation], shares[evaluation, 0])
        metrics[f"{prefix}auc"] = roc_auc_score(positive[evaluation], shares[evaluation, 0])
        if (truth := label[evaluation] == "incomparable").any():
            metrics[f"{prefix}incomparable_auc"] = roc_auc_score(truth, shares[evaluation, 2])

    shares, lnbnn = trial.match_state.shares["given"], table["lnbnn"].to_numpy()
    likeliest, decision = (
        states[verdicts[list(PROBABILITIES)].to_numpy().argmax(axis=1)],
        verdicts["decision"].to_numpy(),
    )
    judged, bomb = photobomb_rows(table), table["photobomb"].to_numpy()
    metrics |= {
        "mcc": matthews_corrcoef(label[evaluation], likeliest[evaluation]),
        "lnbnn_auc": roc_auc_score(positive[evaluation], lnbnn[evaluation]),
        "lnbnn_average_precision": average_precision_score(positive[evaluation], lnbnn[evaluation]),
        "ranked/mcc": matthews_corrcoef(label[ranked], states[shares[ranked].argmax(axis=1)]),
        "ranked/auc": roc_auc_score(positive[ranked], shares[ranked, 0]),
        "ranked/lnbnn_auc": roc_auc_score(positive[ranked], lnbnn[ranked]),
        "decisions/automatic": np.mean(decision[evaluation] != "review"),
        "decisions/positives_accepted": np.mean(decision[evaluation & positive] == "positive"),
        "decisions/false_match": np.mean(decision[evaluation & ~positive] == "positive"),
        "decisions/missed_match": np.isin(decision[evaluation & positive], STATES[1:]).mean(),
        "photobomb/positives_flagged": verdicts["flagged"][evaluation & positive].mean(),
    }
    if bomb.any():
        kind = "made_" * bool((table["made"] == "photobomb").any())
        metrics[f"photobomb/{kind}mcc"] = matthews_corrcoef(bomb[judged], verdicts["flagged"][judged])
        metrics[f"photobomb/{kind}average_precision"] = average_precision_score(
            bomb[judged], verdicts["p_photobomb"][judged]
        )
    return {name: float(value) for name, value in metrics.items()}
