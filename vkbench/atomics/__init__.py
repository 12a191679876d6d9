"""Atomic read-modify-write throughput: one layout, or a sweep of contention and padding."""
