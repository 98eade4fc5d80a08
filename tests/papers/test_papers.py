import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.special import rel_entr

import exponents as ex
from exponents.papers import write_papers
from exponents.papers.simplex import slice_coordinates
from tests.references import REFERENCE


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_papers(tmp_path_factory.mktemp("papers") / "new folder", quick=True)


def test_main_includes_every_exhibit(files):
    main, *others = files
    assert set(main.parent.iterdir()) == set(files)
    included = re.findall(r"\\input\{(.*?)\}", main.read_text())
    assert included == [file.stem for file in others if file.suffix == ".tex"]


def test_no_figure_embeds_a_type_3_font(files):
    figures = [file.read_bytes() for file in files if file.suffix == ".pdf"]
    assert figures
    assert all(b"/FontFile2" in figure and b"/Type3" not in figure for figure in figures)


def test_tables_hold_the_reference_values(files):
    star = pd.read_csv(files[0].with_name("star-rates-table.csv"))
    expected = [float(case["rate"]) for case in REFERENCE["disjoint_pairs"]]
    assert star["J, exact"].iloc[[0, -1]].tolist() == pytest.approx(expected, rel=1e-8)
    shapes = pd.read_csv(files[0].with_name("structure-table.csv"), index_col="tree")
    for case in REFERENCE["gaussian"][:3]:
        assert shapes["exact"][case["name"]] == pytest.approx(float(case["exponent"]), rel=1e-9)


def test_agreement_counts_err_about_as_often_as_published(files):
    table = pd.read_csv(files[0].with_name("agreement-table.csv"))
    published = [3e-6, 7e-5, 1e-5, 2.5e-4, 1.5e-4, 1e-3, 6e-5, 4e-4]
    assert table["agreement"].tolist() == pytest.approx(published, rel=0.5)
    # The slides show Chow-Liu on three nodes only.
    assert table["Chow-Liu"][:4].tolist() == pytest.approx(published[:4], rel=0.5)


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs pdflatex")
def test_main_compiles(files, tmp_path):
    command = ["pdflatex", "-halt-on-error", f"-output-directory={tmp_path}", "main.tex"]
    run = subprocess.run(command, cwd=files[0].parent, capture_output=True, input=b"", timeout=300)
    assert run.returncode == 0, run.stdout[-2000:]
    assert b"Overfull" not in run.stdout


def test_the_projection_lies_in_the_slice():
    chain = ex.DiscreteTree.chain([0.1, 0.4])
    rate = ex.crossover_rate(chain, (0, 1), (0, 2))
    model, nearest = (slice_coordinates(each.joint()) for each in (chain, rate.minimizer))
    assert np.sum(rel_entr(nearest, model)) == pytest.approx(rate.value, rel=1e-8)
