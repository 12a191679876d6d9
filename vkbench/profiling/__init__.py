"""Profiles a shader that is not ours: bindings, counters, verdict and timeline."""
