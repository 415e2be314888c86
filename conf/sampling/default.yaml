# The thesis's sample at a fraction of its cost. Only each photo's top strangers need new features.
defaults:
  - thesis
  - _self_

reuse: true
made_per_fold: 12
