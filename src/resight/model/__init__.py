"""Inference only: trees, calibration, the cascade, the decision rule and the file format."""
