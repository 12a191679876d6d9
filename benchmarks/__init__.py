"""vkbench beside other tools. Run `python -m benchmarks.run`."""
