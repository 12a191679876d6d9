"""Counters from the GPUs' own kernel drivers: Arm's, Qualcomm's and DRM's. Nothing is ever set."""
