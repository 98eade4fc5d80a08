"""What the text in a cell may stand for: a gap, a number, an error, or a label spelt otherwise."""

import numbers
import re
import unicodedata
from collections.abc import Hashable
from decimal import Decimal

GAP_MARKS = frozenset({"", "?", "nan", "n/a", "#n/a", "<na>", "null"})
#: Each may be a gap or a state.
DOUBTFUL_MARKS = frozenset({"na", "."})
#: What spreadsheets write where a formula fails.
FORMULA_ERROR = re.compile(r"#[a-z]+(/0)?[!?]|#{3,}|err:\d+")
#: A number in any local style, such as ``1.234,5`` or ``5%``.
ANY_NUMBER = re.compile(r"[-+\u2212]?[$€£]?(?=[.,]?\d)[\d.,' ]+(e[-+]?\d+)? ?[%$€£]?")
INTEGER = re.compile(r"[-+]?\d+")
# A leading zero marks a code, such as a postal one.
_PLAIN_NUMBER = re.compile(r"[-+]?(?!0\d)(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII)
_DECORATION = re.compile(r"</?[a-z]+>|\x1b\[[\d;]*m|[\x00-\x1f\u200b\ufeff _\"']|\*\*|[.,;]$")


def composed(label: Hashable) -> Hashable:
    """The one Unicode spelling of text that can be written in several."""
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label


def trimmed(label: Hashable) -> Hashable:
    """Like `composed`, and without outer spaces."""
    return composed(label.strip()) if isinstance(label, str) else label


def undecorated(label: Hashable) -> str:
    """Like `plain`, and without markup, a full stop, or letters in another width."""
    return _DECORATION.sub("", unicodedata.normalize("NFKC", plain(label)))


def plain(label: Hashable) -> str:
    """A label as text, without its case and its spare spaces."""
    text = label.decode("latin-1") if isinstance(label, bytes) else str(composed(label))
    return " ".join(text.split()).casefold()


def is_number(label: object) -> bool:
    return isinstance(label, numbers.Real | Decimal) and not isinstance(label, bool)


def looks_like_number(label: Hashable) -> bool:
    return is_number(label) or (isinstance(label, str) and bool(ANY_NUMBER.fullmatch(plain(label))))


def typed_number(label: Hashable) -> Hashable:
    """The number that text spells as ``read_csv`` would read it; any other label as it is."""
    if not isinstance(label, str) or not _PLAIN_NUMBER.fullmatch(text := plain(label)):
        return label
    return int(text) if INTEGER.fullmatch(text) else float(text)
