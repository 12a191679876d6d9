"""Changepoints and statistics: no GPU and no files."""
