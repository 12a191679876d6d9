"""`python -m vkbench`."""

import sys

from vkbench.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
