"""How a long function tells its caller where it is."""

from collections.abc import Callable

# Called with what is being done now, and the fraction of the whole that is done, from 0 to 1.
Progress = Callable[[str, float], None]
