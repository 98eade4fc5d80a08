"""Every Python example in the README and the manual runs, and every link leads somewhere."""

import doctest
import operator
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from sybil import Sybil
from sybil.parsers.markdown import PythonCodeBlockParser, SkipParser

import exponents as ex

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parsers = [PythonCodeBlockParser(doctest_optionflags=doctest.ELLIPSIS), SkipParser()]
    for example in Sybil(parsers).parse(page):
        example.evaluate()
    plt.close("all")


@each_page
def test_the_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_index_of_the_theory_names_real_calls_and_tests():
    index = (ROOT / "docs" / "theory.md").read_text(encoding="utf-8")
    rows = re.findall(r"\| `([\w.]+)` \| \[(\w+)\]\(\.\./(\S+)\) \|", index)
    assert len(rows) == index.count("](../tests/") > 0
    for call, test, file in rows:
        assert callable(operator.attrgetter(call)(ex))
        assert f"def test_{test}(" in (ROOT / file).read_text(encoding="utf-8")
