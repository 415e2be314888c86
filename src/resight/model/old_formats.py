"""Reading verifier files of formats 1 to 3, by rewriting their content as format 4.

Format 1 has the thesis's features alone. Format 2 adds the pose, a pattern model and a backbone, and format 3 the
cascade. None of them stores the names of its features, so the columns that their forests were fitted on are listed
here. These lists are part of those formats: never change them, and never derive them from the feature groups.
"""

import re
from typing import Any

from resight.runtime.arrays import Arrays

Json = dict[str, Any]

_METADATA = [
    *("global(view_min)", "global(view_max)", "global(view_delta)"),
    *("global(qual_min)", "global(qual_max)", "global(qual_delta)"),
    *("global(time_delta)", "global(gps_delta)", "global(speed)"),
]
_KEYPOINT_STATISTICS = ["sum", "mean", "std", "med"]
_KEYPOINT_MEASUREMENTS = [
    *("fgweight", "match_dist", "norm_dist", "weighted_norm_dist", "ratio_score", "weighted_ratio_score"),
    *("sver_err_xy", "sver_err_scale", "sver_err_ori"),
    *("norm_x1", "norm_y1", "norm_x2", "norm_y2", "scale1", "scale2"),
]
_ALIGNMENT = [
    "consensus(keypoints)",
    *("dense(margin)", "dense(consensus)", "dense(common_min)", "dense(common_max)"),
    *("warp(consensus)", "warp(inliers)", "warp(inlier_support)", "warp(zoom)", "warp(stretch)", "warp(turn)"),
    *("aligned(level0)", "aligned(level1)", "aligned(level2)", "aligned(level3)"),
    *("aligned(margin)", "aligned(strong)", "aligned(mean)", "aligned(shared)", "aligned(unlike)"),
    *("look(lightness)", "look(hue)", "look(likeness)", "look(shape)"),
]
_DEEP = ["deep(whole)", "deep(body)", "deep(patch_min)", "deep(patch_max)", "deep(mutual)", "deep(coherent)"]
_SIGNATURE = [*_METADATA, "blank", "lightness", "hue", "likeness", "shape", "common_min", "common_max"]
_ROUGH_MATCH = ["keypoint_weight", "keypoint_consensus", "dense_weight", "dense_consensus", "consensus", "support"]

#: From the old names of arrays to today's, applied in turn. A backbone only ever came with a pattern model.
_RENAMED_ARRAYS = {
    r"^lore\.tint$": "lore.colour_projection",
    r"^lore\.bank$": "lore.reference_descriptors",
    r"^lore\.": "group2.pattern_model.",
    r"^backbone\.": "group3.backbone.",
    r"^guard": "fold",
    r"\.shares$": ".leaf_values",
}


def upgrade_to_format_4(description: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    """The JSON and the arrays of an older file, as format 4 would store the same model."""
    upgraded = description | {
        "features": _upgrade_features(description["features"], arrays),
        "fold_forests": description["guards"],
    }
    if "cascade" in description:
        stages = [_upgrade_stage(stage) for stage in description["cascade"]["stages"]]
        upgraded["cascade"] = description["cascade"] | {"stages": stages}
    return upgraded, {_todays_name(name): array for name, array in arrays.items()}


def _upgrade_features(features: Json, arrays: Arrays) -> Json:
    thresholds = features["ratio_thresholds"]
    groups = [{"kind": "metadata", "settings": {}}, {"kind": "keypoints", "settings": {"ratio_thresholds": thresholds}}]
    names = list(_METADATA)
    for threshold in thresholds:
        names.append(f"len(matches[ratio<{threshold}])")
        for statistic in _KEYPOINT_STATISTICS:
            names += [f"{statistic}({measurement}[ratio<{threshold}])" for measurement in _KEYPOINT_MEASUREMENTS]
    if "lore.bank" in arrays:
        groups.append({"kind": "alignment", "settings": {}})
        names += _ALIGNMENT
    if "backbone.weights" in arrays:
        groups.append({"kind": "deep", "settings": {}})
        names += _DEEP
    return features | {"groups": groups, "names": names}


def _upgrade_stage(stage: Json) -> Json:
    names = _SIGNATURE if stage["name"] == "signature" else _SIGNATURE + _ROUGH_MATCH
    return stage | {"feature_names": names}


def _todays_name(name: str) -> str:
    for pattern, replacement in _RENAMED_ARRAYS.items():
        name = re.sub(pattern, replacement, name)
    return name
