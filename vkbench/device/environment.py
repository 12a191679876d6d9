"""The environment variables that a child process is started with."""

import os


def child_environment() -> dict[str, str]:
    """A copy, to pass as `env`, which another thread may outdate but cannot break.

    Without one, exec reads libc's own array, and fails with "Bad address" if a thread sets a
    variable just then, as importing numpy does. `os.environ.copy()` raises if one is removed.
    """
    return {name: value for name in os.environ if (value := os.environ.get(name)) is not None}
