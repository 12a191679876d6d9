"""Holds counted work against the device's roofs. Pure functions, but for the replay of atomics."""
