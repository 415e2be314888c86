# @package _global_
# Do two ratio thresholds beat either alone?
hydra:
  sweeper:
    params:
      features.ratio_thresholds: "[0.625],[0.8],[0.625,0.8],[0.85],[1.0],[0.85,1.0]"
