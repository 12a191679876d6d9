"""Build and set-up scripts. The Makefile runs each as `python -m scripts.NAME`."""
