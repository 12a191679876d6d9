"""The command line. Each command is a module with a `command` function, listed in `main`."""
