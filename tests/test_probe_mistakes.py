"""Each mistake in a loaded file gets a message with its line, and never spoils the saved run."""

import json

import pytest

import vkbench
from tests import probe_support as lines
from tests.made_aspects import run
from tests.probe_support import SHADER, SWEEP, CacheBench, listing, write_probe
from vkbench import UsageError
from vkbench.aspects.inference import ReaderError, context_for, infer
from vkbench.aspects.user_files import load_catalog
from vkbench.model.findings import Report
from vkbench.probe.running import sweep_aspect


def reason_of(path):
    """Without a folder and a page, which take longer than all else."""
    aspect, bench = load_catalog(path)["Mine"], CacheBench()
    report = Report(bench.device, {})
    try:
        result = infer(aspect, sweep_aspect(aspect, bench, context_for(aspect, report)), report, 0)
    except ReaderError as error:
        return f"failed: {error}"
    return f"{result.status}: {result.reason}"


def assert_says(message, start, words):
    assert message.startswith(start), message
    assert words in message


@pytest.mark.parametrize(
    ("end", "words"),
    [
        ("x = (", "SyntaxError: '(' was never closed"),
        ("import no_such_module", "ModuleNotFoundError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("vk.Shader('missing.comp')", "missing.comp: No such file"),
        ("ASPECTS = [sweep]", "should be an Aspect"),
        ("ASPECTS = [vk.Aspect('Mine', sweep, read, 'what')]", "question is of type function"),
        (listing("my aspect"), "letters, digits and _"),
        (listing("../Mine"), "letters, digits and _"),
        (listing("gflops"), "vkbench already has an aspect Gflops"),
        (listing("Mine", "MINE"), "mine.py already has an aspect Mine"),
        (listing("Mine", more="needs=['CoreCont']"), "did you mean CoreCount?"),
        (listing("Mine", more="needs=None"), "needs is None, and should be a list"),
        (listing("Mine", more="settings={'n': 4}"), "['n'] is 4, and should be a Setting"),
        (listing("Mine", more="settings={'n': vk.Setting(1, 2, 3, '')}"), "outside its range"),
        (listing("Mine", more="typical_seconds=0"), "should be above 0"),
    ],
)
def test_at_load(tmp_path, end, words):
    path = write_probe(tmp_path, end=end)
    with pytest.raises(UsageError) as caught:
        vkbench.arch(load=path, out=tmp_path / "run")
    assert_says(str(caught.value), f"{path}, line {lines.END_LINE}: ", words)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("prove(sum)", "prove(total)", "gather.comp:9: 'total' : undeclared identifier"),
        ("prove(sum)", "if (sum == 0u) return", "and call prove()"),
        ("iterations, done,", "iterations; float done; uint", "must start with `uint iterations"),
    ],
)
def test_in_the_shader(tmp_path, right, wrong, words):
    path = write_probe(tmp_path, shader=SHADER.replace(right, wrong))
    with pytest.raises(UsageError) as caught:
        load_catalog(path)
    assert_says(str(caught.value), f"{path}, line 4: ", words)


def test_a_file_that_is_no_probe(tmp_path):
    write_probe(tmp_path, end="pass")
    (tmp_path / "latin.py").write_bytes(b"\n# \xb5s\n")
    for name, words in {
        "mine.py": "should end with a list",
        "missing.py": "No such file",
        "gather.comp": "is a shader",
        "latin.py": "line 2: not UTF-8",
    }.items():
        with pytest.raises(UsageError, match=words):
            load_catalog(tmp_path / name)


def test_files_saved_on_windows_are_the_same_code(tmp_path):
    path = write_probe(tmp_path, sweep="1 / 0")
    before = load_catalog(path)["Mine"].source, reason_of(path)
    for file in (path, tmp_path / "gather.comp"):
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert (load_catalog(path)["Mine"].source, reason_of(path)) == before


def test_two_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = write_probe(tmp_path)
    second = write_probe(tmp_path, "more.py", end=listing("More", more="needs=('mine')"))
    assert load_catalog([first, second, "mine.py"])["More"].needs == ("Mine",)
    with pytest.raises(UsageError, match=r"twin\.py, line 18: mine\.py already has an aspect Mine"):
        load_catalog([first, write_probe(tmp_path, "twin.py")])


def point(arguments):
    return f"probe.run([vk.Point(job(probe), {arguments})])"


@pytest.mark.parametrize(
    ("sweep", "words"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit", "SystemExit"),
        ("probe.run([job(probe)])", "run() takes Points, not a Job"),
        ("probe.run([vk.Point(SHADERS[0], 'a')])", "takes a Job, not a Shader"),
        (point(""), "a series needs a name"),
        (point("'failed'"), "kept for remarks"),
        (point("'a', 0"), "work is a number above 0"),
        (point("'a', iterations=8"), "a column 'iterations' of its own"),
        (point("'a', clock_mhz=8"), "a column 'clock_mhz' of its own"),  # only some devices add it
        (point("'a', observe=lambda taken: {'round': 1}"), "a column 'round' of its own"),
        (point("'a', N=8"), "unlike 'N'"),
        (point("'a', tile=(8, 8)"), "takes a number or a word"),
        ("probe.add_row('b', time_ns='long')", "a column 'time_ns' of its own"),
        ("probe.add_row('b', seen=[1, 2])", "takes a number or a word"),
        ("probe.run(vk.Point(lambda _: job(probe), 'a') for _ in 'ab')", "same parameters"),
        ("for n in 4, 8: probe.run([vk.Point(job(probe, n), 'a')])", "same parameters"),
    ],
)
def test_in_the_sweep(tmp_path, sweep, words):
    path = write_probe(tmp_path, sweep=sweep)
    assert_says(reason_of(path), f"failed: {path}, line {lines.SWEEP_LINE}: ", words)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ("push=[]", "push has 0, and the shader uses 1 push constant: uint32 words"),
        ("push=[0.5]", "cannot hold 0.5"),
        ("constants={'TILE': 8}", "no specialization constant TILE"),
        ("workgroups=2.0", "a whole number above 0"),
        ("proves=lambda n: n / 1", "to a whole number"),
        ("buffers=[]", "buffers has 0"),
        ("buffers=[np.ones(4)]", "a list of Buffer"),
        ("buffers=[vk.Buffer('data', 4e3)]", "size is a whole number"),
        ("setup=[vk.Write(vk.Buffer('data', 4096), np.ones(4))]", "Write takes bytes"),
    ],
)
def test_in_a_job(tmp_path, changes, words):
    path = write_probe(tmp_path, sweep=f"job(probe, {changes})")
    assert_says(reason_of(path), f"failed: {path}, line {lines.JOB_LINE}: ", words)


def finding(code):
    return f"reading.findings['x'] = {code}"


def curve(*fields, name="q"):
    return f"reading.plots.append(vk.Curve('{name}', '', X, X, {', '.join(fields)}))"


@pytest.mark.parametrize(
    ("read", "words"),
    [
        ("return", "read() is None, and should be a Reading"),
        (finding("time"), "findings['x'] is of type Estimate, and should be a Finding"),
        (finding("vk.exact(True, '', '')"), "value is True, and should be a number or text"),
        (finding("vk.exact(1, None, '')"), "unit is None, and should be text"),
        (finding("vk.exact(1, '', '', better='less')"), "should be 'higher' or 'lower'"),
        (finding("vk.Finding(1.5, 'ns')"), "x has no interval"),
        (finding("vk.Finding(1.5, 'ns', 2, 1)"), "runs backwards"),
        ("reading.notes.append(3)", "notes[0] is 3, and should be text"),
        (curve("[vk.points(table, 'n')]"), "plots[1].series[0] is of type Points"),
        (curve("[vk.Series('', ['a'], [1])]"), "x[0] is 'a', and should be a number"),
        (curve("[vk.Series('', [1, 2], [1])]"), "unequal lengths"),
        (curve("[vk.Series('', [1], [1e308])]"), "has no place for 1e+308"),
        (curve("[]", "[vk.Marker('', 1, nan, 2)]"), "has no place for nan"),
        (curve("[]", name="P"), "two plots are called 'p'"),
        (curve("[]", name="../q"), "a plot's name"),
    ],
)
def test_in_what_the_reader_returns(tmp_path, read, words):
    path = write_probe(tmp_path, read=read)
    assert_says(reason_of(path), f"failed: {path}, line {lines.DEF_READ_LINE}: ", words)


@pytest.mark.parametrize(
    ("slot", "code", "said"),
    [
        ("read", "table['size']", "failed: {}, line 16: KeyError: 'size'"),
        ("read", "vk.time_estimate(vk.select(table, 'b'))", "inconclusive: {}, line 16: the table"),
        ("read", "raise vk.InconclusiveError('too noisy')", "inconclusive: too noisy"),
        (
            "sweep",
            "yield vk.Point(job(probe), 'a')",
            "failed: {}, line 10: a sweep returns nothing",
        ),
        ("sweep", "job(probe, constants={0: 4096})", "unsupported: a workgroup's 4,096 threads"),
    ],
)
def test_other_endings(tmp_path, slot, code, said):
    path = write_probe(tmp_path, **{slot: code})
    assert_says(reason_of(path), said.format(path), "")


def test_numpy_values_and_gaps_are_saved_so_that_they_open(tmp_path):
    read = [
        "reading.findings['count'] = vk.exact(np.int64(3), 'ways', '')",
        "reading.findings['least'] = vk.Finding(np.float32(2), 'ns', 2, inf)",
        "reading.findings['ratio'] = vk.exact(nan, '', '')",
        curve(
            "[vk.Series('', np.arange(3), [None, inf, 1], table['flagged'][:3])]",
            "[vk.Marker('none', nan, nan, nan)]",
        ),
        "reading.plots.append(vk.Grid('g', '', X, X, X, [1, 'b'], [1], np.array([[1, nan]])))",
        "del table['time_ns']",
    ]
    sweep = SWEEP.replace("probe)", "probe, workgroups=np.int64(2))")
    path = write_probe(tmp_path, sweep=sweep, read="; ".join(read))
    found = run(tmp_path / "run", "Mine", load=path, bench=CacheBench())
    result = found.aspects["Mine"]
    assert result.unknown == {"ratio": "its samples give no finite value"}
    assert (result.findings["count"].basis, result.findings["least"].basis) == ("exact", "bound")
    assert vkbench.report(found.path).to_json() == found.to_json()


def test_list_knows_loaded_aspects_and_a_print_stays_out_of_the_json(run_cli, tmp_path):
    end = "print('loading'); " + listing("Mine", more="settings={'n': vk.Setting(2, 1, 8, 'ways')}")
    done = run_cli("arch", "--list", "--json", "--load", write_probe(tmp_path, end=end))
    listed = json.loads(done.stdout)["aspects"][-1]
    assert (listed["name"], listed["settings"]["n"]["maximum"]) == ("Mine", 8)
    assert done.stderr == "loading\n"
