import re
from pathlib import Path

import exponents
from exponents import strategies, symbolic


def test_the_reference_lists_exactly_the_public_names():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    public = {*exponents.__all__, *symbolic.__all__, *strategies.__all__}
    listed = set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE))
    assert listed == public - {"symbolic", "strategies"}
