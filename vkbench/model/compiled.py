"""What a driver's compiler says of one pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Compiled:
    statistics: Mapping[str, float] = field(default_factory=dict)
    listing: str = ""  # of the machine code
    subgroup_size: int = 0  # known only with a listing

    @classmethod
    def from_json(cls, items: Sequence[Mapping[str, Any]]) -> "Compiled":
        """From the answer to the runner's `statistics` step."""
        code = next((each for each in items if "text" in each), {})
        said = {each["name"]: each["value"] for each in items if "value" in each}
        return cls(said, code.get("text", ""), code.get("subgroup_size", 0))
