"""Warnings as data, so that they reach the terminal, the JSON and the report alike."""

import logging
from dataclasses import dataclass

log = logging.getLogger("vkbench")


@dataclass(frozen=True)
class Notice:
    kind: str
    seen: str
    cause: str = ""
    advice: str = ""

    def __str__(self) -> str:
        return " ".join(part for part in (self.seen, self.cause, self.advice) if part)


class Notices(list[Notice]):
    def add(self, notice: Notice) -> None:
        """Keep and log the first notice of each kind."""
        if all(other.kind != notice.kind for other in self):
            self.append(notice)
            log.warning("%s", notice)
