"""Counts a shader's work by running an instrumented copy of its SPIR-V."""
