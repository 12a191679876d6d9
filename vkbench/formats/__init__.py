"""Run folders, saved heatmaps and importers."""
