import shutil
import subprocess

import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def pdflatex(tmp_path):
    """Compile a whole document and give its log."""
    if shutil.which("pdflatex") is None:
        pytest.skip("pdflatex is not installed")

    def compile_document(source):
        (tmp_path / "page.tex").write_text(source, encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape"]
        run = subprocess.run([*command, "page.tex"], cwd=tmp_path, capture_output=True, timeout=300)
        log = run.stdout.decode(errors="replace")
        assert run.returncode == 0, log[-2000:]
        return log

    return compile_document
