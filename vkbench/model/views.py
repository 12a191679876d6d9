"""How a result shows itself in a notebook: a line, a table, and a data frame."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import pandas as pd

MAX_HEADLINE = 300  # characters
MAX_SHOWN_ROWS = 400


class Viewed:
    """For a dataclass with `repr=False`, since the generated one prints every sample."""

    _COLUMNS: ClassVar[tuple[str, ...]]

    def _columns(self) -> tuple[str, ...]:
        return self._COLUMNS

    def _headline(self) -> str:
        raise NotImplementedError

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        raise NotImplementedError

    def _remarks(self) -> Iterable[object]:
        """What a reader of the table must know too."""
        return getattr(self, "warnings", ())

    def to_frame(self) -> "pd.DataFrame":
        """A row for each figure. docs/commands.md lists the columns."""
        import pandas as pd

        return pd.DataFrame(list(self._rows()), columns=self._columns())

    def __repr__(self) -> str:
        line = " ".join(self._headline().split())
        cut = line if len(line) <= MAX_HEADLINE else f"{line[:MAX_HEADLINE]}…"
        return f"<{type(self).__name__}: {cut}>"

    def _repr_html_(self) -> str:
        frame = self.to_frame().drop(columns="meaning", errors="ignore")
        frame = frame.dropna(axis="columns", how="all")
        shown = frame.head(MAX_SHOWN_ROWS).astype(object).fillna("").map(_cell)
        more = len(frame) - len(shown)
        remarks = [*self._remarks(), *[f"to_frame() has {more:,} more rows."] * (more > 0)]
        # Else a notebook sets whatever stands between two dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{escape(self._headline())}</b></p>"
            + "".join(f"<p>{escape(str(each))}</p>" for each in remarks)
            + '<div style="max-height: 32em; overflow: auto">'
            + (
                "".join(map(str.strip, shown.to_html(index=False).splitlines()))
                if len(shown)
                else ""
            )
            + "</div></div>"
        )


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def value_columns(value: float | str | None) -> dict[str, float | str | None]:
    """A word gets a column of its own, so that `value` stays numeric."""
    return {"word" if isinstance(value, str) else "value": value}
