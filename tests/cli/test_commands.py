import csv
import io
import json
import math
import os
import re
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

import exponents as ex
from exponents.cli import main
from exponents.cli.commands import structures
from tests.references import REFERENCE, gaussian_model

NINE = [f"0.{digit}" for digit in range(1, 10)]
GAUSSIAN = {case["name"]: case for case in REFERENCE["gaussian"]}
QUICK = ["--n", "50", "--trials", "200"]


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert main(arguments) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def rows(run):
    return lambda *arguments: json.loads(run(*arguments, "--format", "json"))["rows"]


def start(*arguments, **options):
    command = [sys.executable, "-m", "exponents", *arguments]
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **options)


def test_the_structures_are_the_reference_ones_in_any_order():
    expected = {name: gaussian_model(GAUSSIAN[name]) for name in ("star", "hybrid", "chain")}
    assert structures(NINE[4:] + NINE[:4], "gaussian") == expected


def test_compare_gives_the_reference_values(rows):
    table = {row["structure"]: row for row in rows("compare", *NINE)}
    assert list(table) == ["star", "hybrid", "chain"]
    assert table["star"]["weakest swap"] == "0-1 -> 1-9"
    for name, row in table.items():
        assert row["exact"]["value"] == pytest.approx(float(GAUSSIAN[name]["exponent"]), 1e-9)
        assert row["euclidean"]["value"] == pytest.approx(float(GAUSSIAN[name]["euclidean"]), 1e-9)
    for case in REFERENCE["sampled"]:
        found = table[case["name"]][f"error at n={case['n']}"]
        assert abs(found["value"] - case["probability"]) < found["high"] - found["low"]


def test_edges_are_ordered_by_strength_not_by_value():
    gaussian = structures(["-0.9", "0.5", "-1e-1"], "gaussian")["chain"]
    assert gaussian == ex.GaussianTree.chain([-0.1, 0.5, -0.9])
    binary = structures(["0.1", "0.95", "0.4"], "binary")["chain"]
    assert binary == ex.DiscreteTree.chain([0.4, 0.1, 0.95])


def test_negative_parameters_are_not_options(rows):
    negative = rows("compare", "--trials", "100", "--n", "50", "60", "-1/2", "-6e-1", "-.7")
    positive = rows("compare", "0.5", "0.6", "0.7", *QUICK)
    assert [row["exact"] for row in negative] == [row["exact"] for row in positive]
    assert list(negative[0])[-2:] == ["error at n=50", "error at n=60"]


def test_a_binary_tree(rows):
    (row,) = rows("tree", "x-ray - b:1/5", "b-c:0.2", "--family", "binary", *QUICK)
    assert row["exact"]["value"] == pytest.approx(-math.log(0.96), rel=1e-9)
    assert "x-ray - c" in row["weakest swap"]


def test_a_probability_below_the_floats(run):
    case = REFERENCE["rare"][-1]
    text = run("tree", "a-b:0.5", "b-c:0.6", "--n", "4e4", "--format", "csv")
    (row,) = csv.DictReader(io.StringIO(text))
    log10 = float(Decimal(row["error at n=40000"]).log10())
    assert log10 == pytest.approx(case["log10_probability"], abs=0.03)


def test_a_sample_size(rows):
    (row,) = rows("tree", "a-b:0.5", "b-c:0.6", "--error", "0.1", "--seed", "3")
    wanted = ex.sample_size(ex.GaussianTree.chain([0.5, 0.6]), 0.1, rng=3)
    assert row["n for error 0.1"]["value"] == wanted.value


def test_the_limit_on_every_learner_stands_beside_the_sample_size(rows):
    (row,) = rows("tree", "a-b:0.5", "b-c:0.6", "--error", "0.1")
    limit = ex.necessary_samples(ex.GaussianTree.chain([0.5, 0.6]), 0.1)
    assert row["any learner needs"]["value"] == limit.value < row["n for error 0.1"]["value"]


CHAIN = [0.2, 0.3, 0.25]


@pytest.mark.parametrize(
    ("arguments", "model", "options"),
    [
        ("--states 3", ex.DiscreteTree.chain(CHAIN, 3), {}),
        ("--family binary --noise 0.05", ex.DiscreteTree.chain(CHAIN).with_noise(0.05), {}),
        ("--noise 1/4", ex.GaussianTree.chain(CHAIN).with_noise(0.25), {}),
        ("--family gaussian --states 3", ex.GaussianTree.chain(CHAIN).quantised(3), {}),
        ("--wrong-edges 1", ex.GaussianTree.chain(CHAIN), {"wrong_edges": 1}),
        ("--learner clthres", ex.GaussianTree.chain(CHAIN), {"learner": ex.clthres}),
        ("--learner sign", ex.GaussianTree.chain(CHAIN), {"learner": ex.ChowLiuRule(score="sign")}),
    ],
)
def test_options_reach_the_model_and_the_learner(rows, arguments, model, options):
    (row,) = rows("tree", "0-1:0.2", "1-2:0.3", "2-3:0.25", *arguments.split(), *QUICK)
    assert row["error at n=50"]["value"] == ex.simulate(model, 50, 200, rng=0, **options).value


def test_a_seed_repeats_and_another_differs(run):
    arguments = "compare", "0.3", "0.5", "0.7", *QUICK
    assert run(*arguments) == run(*arguments) != run(*arguments, "--seed", "1")


def test_digits(run):
    assert GAUSSIAN["chain 0.6 0.6"]["exponent"][:32] in run(
        "tree", "a-b:0.6", "b-c:0.6", "--digits", "35", *QUICK
    )


def test_names_stay_text(run):
    arguments = "tree", "=1+1-5% & $x:0.3", "5% & $x-c:0.8", *QUICK, "--format"
    assert r"5\% \& \$x" in run(*arguments, "latex")
    assert "'=1+1" in run(*arguments, "csv")


@pytest.mark.parametrize("edges", [["a-b:0.5"], ["a-b:0.5", "c-d:0.5"], ["a-b:0", "b-c:0.5"]])
def test_exponents_of_zero_and_infinity(rows, edges):
    (row,) = rows("tree", *edges)
    assert row["exact"]["value"] == ("inf" if len(edges) == 1 else 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "required: command"),
        ("compare", "required: PARAMETER"),
        ("compare 0.5 1", "must lie in (-1, 1)"),
        ("compare 0.5 nan", "'nan'"),
        ("compare 0.5 1/0", "'1/0'"),
        ("compare 0.5 1/4+1/4", "'1/4+1/4'"),
        ("compare 0.5 -0.2 --family binary", "must lie in [0, 1]"),
        ("compare 0.5 0.6 --n 0", "at least 1"),
        ("compare 0.5 0.6 --n 10.5", "whole number"),
        ("compare 0.5 0.6 --n 1e999", "at most 1e+100"),
        ("compare 0.5 0.6 --error 1", "(0, 1)"),
        ("compare 0.5 0.6 --seed -1", "at least 0"),
        ("compare 0.5 0.6 --format pdf", "invalid choice"),
        ("tree a-b", "a-b:0.6"),
        ("tree a-b-c:0.5", "hyphen"),
        ("tree a-b:0.5 a-b:0.6", "twice"),
        ("tree a-b:0.5 b-a:0.6", "twice"),
        ("tree a-b:0.5 b-c:0.5 c-a:0.5", "cycle"),
        ("tree a-b:0.5 c-d:0.5 --error 0.1", "--learner clthres can learn a forest"),
        ("tree a-b:0.5 b-c:0.5 --noise -1", "argument --noise"),
        ("tree a-b:0.5 b-c:0.5 --states 1", "argument --states"),
        ("tree a-b:0.5 b-c:0.5 --wrong-edges -1", "argument --wrong-edges"),
        ("tree a-b:0.5 b-c:0.5 --family gaussian --states 3 --noise 1", "not both"),
    ],
)
def test_bad_input_gets_one_line_and_status_two(capsys, arguments, cause):
    assert main(arguments.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err
    assert not re.search(r"\w=|rtol|wrong_edges", err)


def test_papers_refuses_a_file_as_its_folder(capsys, tmp_path):
    (tmp_path / "taken").touch()
    assert main(["papers", str(tmp_path / "taken"), "--quick"]) == 2
    assert "taken" in capsys.readouterr().err


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    with start("tree", "a-b:0.5", "b-c:0.6", *QUICK, stdout=writing, stderr=subprocess.PIPE) as job:
        os.close(writing)
        assert "Error" not in job.communicate(timeout=120)[1]
    assert job.returncode == 141


@pytest.mark.skipif(sys.platform == "win32", reason="signals differ")
def test_ctrl_c_is_quiet(monkeypatch):
    import termios

    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with start("compare", *NINE, "--trials", "1e10", stderr=terminal) as job:
        try:
            os.read(screen, 1)  # The progress bar shows that the work has begun.
            job.send_signal(signal.SIGINT)
            assert job.wait(timeout=30) == 130
        finally:
            job.kill()
    assert b"Traceback" not in os.read(screen, 10**5)
    os.close(screen)
    os.close(terminal)


def test_redirected_output_holds_any_name_under_any_code_page():
    settings = os.environ | {"PYTHONIOENCODING": "cp1252"}
    names = "\N{GREEK SMALL LETTER BETA}-b:0.5", "b-c:0.6"
    with start(
        "tree", *names, *QUICK, stdout=subprocess.PIPE, env=settings, encoding="utf-8"
    ) as job:
        assert names[0][:3] in job.communicate(timeout=120)[0]
