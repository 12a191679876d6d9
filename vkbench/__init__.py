"""vkbench."""
