"""Findings, and the files that hold them."""
