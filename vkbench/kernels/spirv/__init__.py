"""Reads from SPIR-V what a shader needs to be run."""
