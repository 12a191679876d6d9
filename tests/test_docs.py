"""The manual: every command parses, every link leads somewhere, and what needs no real GPU runs."""

import glob
import json
import re
import shlex
import shutil
from functools import partial
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote

import pytest

import vkbench
from scripts.outputs import ROOT
from tests import released
from tests.made_reports import save_heatmap
from tests.test_other_tools_files import CLPEAK, VKPEAK, rows
from vkbench.cli import fleet
from vkbench.cli.binding import bind
from vkbench.cli.options import describe

PAGES = [ROOT / "README.md", ROOT / "heatmaps" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS_MORE = {
    "a phone, a host or a cluster": r"--android|--ssh|--scheduler|fleet (?!report|profile)|fleet\(",
    "a real GPU, for a search": r"^arch (?!--list)|^heatmap( -|$)|^tune |tune\(",
    "a real GPU, for its size": r"\b\d\d+MiB|4096",
    "a real GPU, for its roofs": r"^profile (?!.*--no-ceilings)",
    "the reader's own files": r"SHADER|^heatmap A B|heatmaps/mine|archprobe-output|--load",
    "another library, or the reader's own code": r"\btvm\.|run_my_work|\bvk\.",
}
RUNS = "runs/my-run runs/mine runs/old-driver runs/new-driver shelf/a shelf/b baseline tonight"
RUNS += " PATH RUN RUN_A RUN_B"


def blocks(page):
    """Each block of code with its language. An indented one is taken for the shell's."""
    parts = re.split(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), flags=re.M | re.S)
    indented = re.findall(r"(?:^ {4}.*\n)+", "\n".join(parts[::3]), re.M)
    return [*zip(parts[1::3], parts[2::3], strict=True), *(("sh", each) for each in indented)]


def commands():
    for page in PAGES:
        for code in (code for language, code in blocks(page) if language in ("sh", "console")):
            for line in re.findall(r"^ *(?:\$ )?vkbench (.*)", code.replace("\\\n", " "), re.M):
                yield shlex.join(shlex.split(line.partition(" > ")[0], comments=True))


def examples():
    for page in PAGES:
        python = [code for language, code in blocks(page) if language == "python"]
        for number, code in enumerate(python, 1):
            yield pytest.param(code, id=f"{page.stem}-{number}")


def needs_more(text):
    return any(re.search(pattern, text) for pattern in NEEDS_MORE.values())


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A reader's folder, with a short run of an H200 under each name that the pages use."""
    home = tmp_path_factory.mktemp("home")
    short = home / "short"
    short.mkdir()
    record = json.loads((released.RUN / "report.json").read_bytes())
    record["aspects"] = {"Gflops": record["aspects"]["Gflops"]}
    (short / "report.json").write_text(json.dumps(record))
    shutil.copy(released.RUN / "Gflops.csv", short)
    for name in RUNS.split():
        shutil.copytree(short, home / name)
    for name in ("examples", "benchmarks", "heatmaps/example-h200"):
        shutil.copytree(ROOT / name, home / name)
    for name in ("a", "b"):
        (home / "heatmaps" / name).mkdir(parents=True)
        save_heatmap(home / "heatmaps" / name / "result.txt")
    texts = {"clpeak.log": CLPEAK, "vkpeak.txt": VKPEAK, "latency.csv": f"size (KiB),ns\n{rows()}"}
    for name, text in texts.items():
        (home / name).write_text(text)
    return home


@pytest.mark.parametrize("line", list(dict.fromkeys(commands())))
def test_a_command_parses_and_runs_if_it_can(home, monkeypatch, capsys, line):
    monkeypatch.chdir(home)
    name, *words = (
        each
        for word in shlex.split(line)
        for each in (sorted(glob.glob(word)) if "*" in word else [word])  # noqa: PTH207
    )
    command = describe(name, import_module(f"vkbench.cli.{name}"))
    if "--help" in words:
        return
    run = bind(command, words)
    if name == "fleet":
        fleet._checked(run.args)
    if not needs_more(line):
        assert run() == 0
        assert capsys.readouterr().out


@pytest.mark.parametrize("code", list(examples()))
def test_an_example_compiles_and_runs_if_it_can(home, monkeypatch, code):
    monkeypatch.chdir(home)
    # A software device's roofs take a minute to measure.
    monkeypatch.setitem(vars(vkbench), "profile", partial(vkbench.profile, ceilings=False))
    compiled = compile(code, "example", "exec")
    assert {*re.findall(r"\bvkbench\.(\w+)\(", code)} <= {*vkbench.__all__}
    if not needs_more(code):
        exec(compiled, {"vkbench": vkbench, "__file__": str(home / "examples" / "example.py")})


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S)
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose):
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert listed == {Path(each).name for each in ROOT.glob("docs/*.md")}
