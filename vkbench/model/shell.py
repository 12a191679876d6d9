"""Words of a command that a message offers, quoted for the user's own shell."""

import re
import shlex
import sys

_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\+-]+")


def quoted(word: object) -> str:
    text = str(word)
    if sys.platform != "win32":
        return shlex.quote(text)
    if _PLAIN_ON_WINDOWS.fullmatch(text):
        return text
    # cmd takes single quotes for letters. A backslash at the end would escape the double one.
    return '"' + re.sub(r"(\\+)$", r"\1\1", text) + '"'
