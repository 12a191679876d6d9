"""What vkbench prints, in a Windows shell and in its code pages."""

import os
import subprocess
import sys
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest

from vkbench.api.arch_run import _how_to_resume


@pytest.mark.parametrize(
    ("platform", "folder", "word"),
    [
        ("win32", r"runs\h100-1", r"runs\h100-1"),
        ("win32", r"C:\Users\Ann O'Neil\a&b", '"C:\\Users\\Ann O\'Neil\\a&b"'),
        ("win32", "\\\\host\\my runs\\", '"\\\\host\\my runs\\\\"'),
        ("linux", "my runs", "'my runs'"),
    ],
)
def test_the_resume_hint_is_quoted_for_the_users_shell(monkeypatch, platform, folder, word):
    saved, request = (
        SimpleNamespace(path=PureWindowsPath(folder)),
        SimpleNamespace(fresh=0, clear=0, out=None),
    )
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        hint = _how_to_resume(saved, request)
    assert hint.endswith(f"--out {word}")


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_signs_that_a_code_page_lacks_are_spelled_out(encoding):
    script = (
        "from vkbench.cli.main import main; from vkbench.cli.display import say; main(['-V']);"
        r"text = '\u2265 3 \u00b5s, \u2264 4\u2026 \u663e'; print(text); say(text)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONIOENCODING": encoding},
        capture_output=True,
        encoding=encoding,
        check=True,
    )
    expected = {"cp1252": ">= 3 µs, <= 4…", "cp437": "≥ 3 µs, ≤ 4...", "ascii": ">= 3 us, <= 4..."}
    assert done.stdout.splitlines()[-1] == done.stderr.strip() == expected[encoding] + r" \u663e"
