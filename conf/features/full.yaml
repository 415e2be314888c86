# The thesis's features, and evidence from aligning the two animals' markings.
defaults:
  - thesis
  - _self_

kind: full
pose: auto
