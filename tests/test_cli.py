import json
import os
import subprocess
import sys
from importlib import import_module

import pytest

import vkbench
from vkbench.api import devices as listing
from vkbench.cli import display
from vkbench.cli.help import command_help
from vkbench.cli.main import COMMANDS
from vkbench.cli.options import describe
from vkbench.device.transports.adb import Phone

NO_DRIVER = {"VK_ICD_FILENAMES": os.devnull, "VK_DRIVER_FILES": os.devnull}


def test_version_and_overview_go_to_stdout(run_cli):
    assert run_cli("--version").stdout == f"vkbench {vkbench.__version__}\n"
    done = run_cli("--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert all(name in done.stdout for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_explains_each_flag_within_80_columns(name):
    command = describe(name, import_module(f"vkbench.cli.{name}"))
    assert [option.name for option in command.options if not option.meaning] == []
    assert "json" in [option.name for option in command.options]
    assert max(map(len, command_help(command).splitlines())) <= 80


def test_help_runs_nothing_and_imports_nothing_heavy():
    script = (
        "import sys; from vkbench.cli.main import COMMANDS, main\n"
        "assert not any(main([name, '-d', '0', '--help']) for name in COMMANDS)\n"
        "print(sorted({'numpy', 'pandas', 'fire', 'rich', 'matplotlib'} & set(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.endswith("[]\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["devcies"], "did you mean devices?"),
        (["keys"], "there is no command 'keys'"),
        (["--json", "devices"], "a command comes first"),
        (["arch", "--all", "--qiuck"], "did you mean --quick?"),
        (["arch", "gflop"], "did you mean Gflops?"),
        (["devices", "-d", "no such GPU", "--json"], "no device matches"),
        (["report"], "needs PATH"),
    ],
)
def test_bad_usage_is_one_line_and_exit_2(run_cli, tmp_path, words, message):
    done = run_cli(*words, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert not any(tmp_path.iterdir())


def test_a_closed_pipe_gives_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "vkbench", "--help"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_devices_marks_the_default_and_names_software_a_cpu(run_cli):
    text = run_cli("devices").stdout
    assert text.count("(default)") == 1
    assert "[CPU]" in next(line for line in text.splitlines() if "llvmpipe" in line)
    listed = json.loads(run_cli("devices", "--json").stdout)["devices"]
    assert sum(device["default"] for device in listed) == 1
    assert any(device["kind"] == "cpu" and "[CPU]" in device["label"] for device in listed)


def test_without_a_driver_phones_are_still_listed(monkeypatch):
    for name, value in NO_DRIVER.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(listing, "list_phones", list)
    with pytest.raises(vkbench.UsageError, match="Vulkan"):
        vkbench.devices()
    monkeypatch.setattr(listing, "list_phones", lambda: [Phone("1e5", "device", "Pixel")])
    found = vkbench.devices().to_json()
    assert (found["devices"], found["phones"][0]["serial"]) == ([], "1e5")
    assert found["warnings"][0]["kind"] == "no-local-device"


def test_every_public_name_exists():
    assert all(callable(getattr(vkbench, name)) for name in vkbench.__all__)
    assert not hasattr(vkbench, "no_such_name")


def test_progress_off_a_terminal_is_plain_lines_on_stderr(monkeypatch, capsys):
    monkeypatch.setattr(display, "LOG_EVERY_SECONDS", 0)
    with display.progress_bar() as progress:
        progress("\x1b[31m[bold]RegCount", 0.5)
    out, err = capsys.readouterr()
    assert out == ""
    assert err.startswith(" 50%  [31m[bold]RegCount, about ")


def test_progress_on_a_terminal_takes_no_text_as_markup(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with display.progress_bar() as progress:
        progress("[/red] GPU", 0.5)
    out, err = capsys.readouterr()
    assert out == ""
    assert "[/red] GPU" in err
    assert "left" in err


def test_time_left():
    assert display.time_left(10, 0.25) == "about 30 s left"
    assert display.time_left(100, 0.25) == "about 5 min left"
    assert display.time_left(1, 0) == ""
