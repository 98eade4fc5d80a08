import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from matplotlib.figure import Figure

# The first call of a kernel compiles it, so there is no deadline.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
# For a long hunt: pytest tests/properties --hypothesis-profile=thorough
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=1000)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _hears_ctrl_c():
    """A shell starts a background job with Ctrl-C ignored, and the tests of it would never end."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which are not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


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
