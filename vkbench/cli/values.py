"""From typed words to values, by annotation. Fire's own guess would read serial 1e5 as a float."""

import ast
import math
import os
from collections.abc import Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from vkbench.model.errors import UsageError

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_EXPECTED = {int: "a whole number", float: "a number", bool: "true or false"}


def alternatives(annotation: Any) -> tuple[Any, ...]:
    """The members of a union, without None."""
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    return tuple(member for member in members if member is not NoneType)


def convert(words: Sequence[str], annotation: Any, label: str) -> Any:
    """One word for each time that the flag was given. Only a tuple is also split at commas."""
    kinds = alternatives(annotation)
    for kind in kinds:
        if (container := get_origin(kind)) in (tuple, list):
            if container is tuple:
                words = [part.strip() for word in words for part in word.rstrip(",").split(",")]
            return container(convert([word], get_args(kind)[0], label) for word in words)
    word = words[0]
    if not word:
        raise UsageError(f"{label} cannot be empty")
    if str in kinds and Path not in kinds:
        return word
    for kind in kinds:
        try:
            return _parse(word, kind)
        except (ValueError, KeyError):
            continue
    raise UsageError(f"{label} takes {' or '.join(map(_expected, kinds))}, not {word!r}")


def macros(words: Sequence[str] | None) -> dict[str, str | None]:
    """From the words of -D."""
    parts = (word.partition("=") for word in words or ())
    return {name: value if equals else None for name, equals, value in parts}


def assignments(words: Sequence[str], label: str) -> dict[str, Any]:
    """From `a=1,b=(8,8),c=half`, already split at commas. A value is a Python literal, or text."""
    texts: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if equals and name.isidentifier() and name not in texts:
            texts[name] = value
        elif texts and not equals:
            texts[next(reversed(texts))] += f",{word}"
        else:
            raise UsageError(f"{label} takes NAME=VALUE, once for each name, not {word!r}")
    return {name: _literal(text) for name, text in texts.items()}


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.title() if text in ("true", "false") else text)
    except (ValueError, SyntaxError, TypeError):
        return text


def _parse(word: str, kind: Any) -> Any:
    if get_origin(kind) is Literal:
        return {str(choice).casefold(): choice for choice in get_args(kind)}[word.casefold()]
    if kind is bool:
        return _TRUTHS[word.casefold()]
    if kind is Path:
        return Path(os.path.expanduser(word))  # noqa: PTH111 - Path's own raises on "~name"
    value = kind(word)
    if kind is float and not math.isfinite(value):
        raise ValueError(word)
    return value


def _expected(kind: Any) -> str:
    if get_origin(kind) is not Literal:
        return _EXPECTED[kind]
    *others, last = map(str, get_args(kind))
    return f"{', '.join(others)} or {last}" if others else last
