"""Finding which places of two chips correspond. The feature groups turn what is found here into numbers.

Keypoints are matched by `nearest`. From there, two routes lead on:

- The thesis's route asks which matches agree on one map between the chips (`geometry`).
- The route of `features=full` lets the body bend. `correspondences` rates each match by its neighbours alone, `dense`
  adds matches between the two patterns, `warp` fits a smooth map to them all, and `overlay` bends one animal onto the
  other to compare their markings place by place. `flow` refines that overlay for a second look.

`camera` serves the guard against shared scenery. It finds how a fixed camera moved between two frames.
"""
