"""The picture that `vkbench heatmap` draws."""
