"""Hatchling's build hook: every wheel carries the shaders and the runner of every target."""

import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)  # hatchling loads this file alone, outside its package
        from scripts import runners, shaders

        if version == "editable":
            return  # in a checkout, make builds them
        shaders.build()
        runners.build(runners.TARGETS)
