"""Imports point down the table in docs/development.md."""

import re

from tests.support import ROOT


def test_imports_point_down():
    manual = (ROOT / "docs" / "development.md").read_text(encoding="utf-8")
    layers = re.findall(r"^\| `(\w+)", manual, re.M)
    package = ROOT / "guided_graph"
    for path in package.rglob("*.py"):
        own = path.relative_to(package).parts[0].removesuffix(".py")
        if not own.startswith("_"):
            used = set(re.findall(r"from guided_graph\.([a-z]\w*)", path.read_text(encoding="utf-8")))
            assert used <= set(layers[layers.index(own) :]), path
