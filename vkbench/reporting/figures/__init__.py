"""Seaborn figures, laid out by arithmetic so that each is drawn only once."""
