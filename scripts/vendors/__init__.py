"""Builds the probes' pipelines with other vendors' compilers; see docs/vendors.md."""
