"""Names that look like markup or formulas are shown as they are."""

import csv
import io
from html.parser import HTMLParser

import pytest

import exponents as ex
from exponents.display.text import latex_text
from tests.display.samples import NAMES, awkward_tree, exact


class Reader(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.texts = []
        self.feed(html)

    def handle_data(self, data):
        self.texts.append(data)


def named_table():
    rows = [{"name": name, NAMES[1]: exact(0.5, notes=(NAMES[1],))} for name in NAMES]
    return ex.Table(rows, caption=NAMES[1], notes=NAMES)


@pytest.mark.parametrize("make", [named_table, awkward_tree])
def test_html(make):
    html = make()._repr_html_()
    assert set(NAMES) <= set(Reader(html).texts)
    assert html.count("<b>") == html.count("</b>")
    assert html.startswith('<div class="tex2jax_ignore mathjax_ignore">')


def test_latex():
    assert latex_text("n_min 5% & $x") == r"n\_min 5\% \& \$x"
    assert latex_text("<b>") == r"\textless{}b\textgreater{}"
    for latex in named_table().to_latex(), awkward_tree().to_latex():
        assert r"\input" not in latex
        assert all(latex_text(name) in latex for name in NAMES)


def test_csv_quotes_formulas_but_not_negative_numbers():
    table = ex.Table({"=head": ["=1+1", "+a", "-a", "@a", " =a", 'a,"b"\nc', -1.5]})
    cells = [cell for (cell,) in csv.reader(io.StringIO(table.to_csv()))]
    assert cells == ["'=head", "'=1+1", "'+a", "'-a", "'@a", "' =a", 'a,"b"\nc', "-1.5"]


def test_a_terminal_gets_no_control_characters():
    name = "a\x1b[2J\nb"
    for shown in ex.Table([{name: name}], caption=name), ex.GaussianTree({(name, "c"): 0.5}):
        assert r"a\x1b[2J\nb" in repr(shown)
        assert "\x1b" not in repr(shown)


def test_a_drawn_tree(ax):
    awkward_tree().plot(ax, edge=(NAMES[0], NAMES[3]), pair=NAMES[3:5], title=NAMES[3])
    ax.figure.savefig(io.BytesIO(), format="svg")  # "$a^$" is not valid mathematics.
    assert set(NAMES) <= {text.get_text() for text in ax.texts}


def test_legends_and_axes(ax):
    ex.Table([{NAMES[3]: name, **dict.fromkeys(NAMES[4:], 1.0)} for name in NAMES]).plot(ax)
    ex.Table([{NAMES[3]: name, "$b^$": 1.0} for name in NAMES]).plot(ax)
    ax.figure.savefig(io.BytesIO(), format="svg")
    assert [label.get_text() for label in ax.get_xticklabels()] == NAMES
    assert [text.get_text() for text in ax.get_legend().get_texts()] == NAMES[4:]
