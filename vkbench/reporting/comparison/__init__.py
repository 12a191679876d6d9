"""The parts of `vkbench compare`: reading inputs, judging findings, showing the result."""
