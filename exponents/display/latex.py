"""Wrappers for LaTeX fragments: floats, shrinking to fit, and whole documents."""

import re

from exponents.display.text import latex_text

PREAMBLE = r"\usepackage{amsmath,booktabs,tikz}"


def fitted(box: str) -> str:
    """``box``, shrunk if it is wider than the line."""
    return rf"\noindent\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{{box}}}"


def wrapped(environment: str, pages: list[str], caption: str, label: str, standalone: bool) -> str:
    """Put ``pages`` in floats if there is a caption or a label, and in a document on request."""
    for name, text in ("caption", caption), ("label", label):
        if not isinstance(text, str):
            raise TypeError(f"{name} must be text, not {text!r}")
    if re.search(r"[\\{}%#~$^&]|[^ -~]", label):
        raise ValueError(f"a label must be a plain key such as 'tab:rates', not {label!r}")
    body = "\n\n".join(pages)
    if caption or label:
        first = rf"\caption{{{latex_text(caption)}}}" + (rf"\label{{{label}}}" if label else "")
        later = rf"\addtocounter{{{environment}}}{{-1}}\caption[]{{(continued)}}"
        floats = (
            _floating(environment, page, later if i else first) for i, page in enumerate(pages)
        )
        body = "\n\\clearpage\n".join(floats)
    return document(body) if standalone else body


def _floating(environment: str, body: str, caption: str) -> str:
    lines = [caption, r"\medskip", body] if environment == "table" else [body, caption]
    return "\n".join(
        [rf"\begin{{{environment}}}[htbp]", r"\centering", *lines, rf"\end{{{environment}}}"]
    )


def document(body: str) -> str:
    """A file that ``pdflatex`` compiles as it stands."""
    lines = [r"\documentclass{article}", r"\usepackage[margin=2cm]{geometry}", PREAMBLE]
    return "\n".join([*lines, r"\begin{document}", body, r"\end{document}", ""])
