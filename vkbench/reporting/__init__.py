"""Pages, figures, advice and comparisons, all made from findings. Nothing here needs a GPU."""
