"""The search over a case's parameters."""
