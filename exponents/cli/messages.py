"""The library's errors and notes, in the words of the command line."""

import dataclasses
import re

# Each Python spelling, with the option that does the same.
_OPTIONS = {
    r"learner=(?:ex\.)?clthres": "--learner clthres",
    r"score='(agreement|sign)'": r"--learner \1",
    r"wrong_edges(?: ?= ?(\d+))": r"--wrong-edges \1",
    r"wrong_edges=?": "--wrong-edges",
    r"digits=(\d+)": r"--digits \1",
    r"method='simulate'|simulate with the trials": "--trials",
}
# Advice that only Python can follow.
_PYTHON_ONLY = re.compile(r"\b[a-z_]+=|\brtol\b|\b[a-z]+_[a-z_]+\(")
_ADVICE = "--trials simulates plainly"


def worded(message: str) -> str:
    """``message`` with options in place of keywords. Its first clause, the cause, always stays."""
    for pattern, option in _OPTIONS.items():
        message = re.sub(pattern, option, message)
    cause, *clauses = message.split("; ")
    kept = [clause for clause in clauses if not _PYTHON_ONLY.search(clause)]
    if any("--trials" in clause for clause in clauses if clause not in kept):
        kept.append(_ADVICE)
    return "; ".join([cause, *kept])


def with_worded_notes(cell: object) -> object:
    """A cell of a table; a result's notes are `worded`."""
    from exponents.results.result import Result

    if not isinstance(cell, Result):
        return cell
    return dataclasses.replace(cell, notes=tuple(map(worded, cell.notes)))
