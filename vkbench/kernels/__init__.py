"""Shaders as jobs, each with its proof of work."""
