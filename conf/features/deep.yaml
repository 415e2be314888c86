# Adds similarities from a pretrained network. Needs `make deep`.
defaults:
  - full
  - _self_

kind: deep
backbone: facebook/dinov2-small  # a name on Hugging Face, or a folder
