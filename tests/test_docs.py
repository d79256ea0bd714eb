"""The examples, and the Python in the README and the docs, run as they stand."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text()
]
PRINTS = {
    "quickstart": "intercept 152.1335  R² 0.51775",
    "replace_a_loop": r"by hand (.*)\nfastreg \1",
    "price_model": r"9\d% of held-out",
    "power_law": r"log\(body\) +slope 0.7",
    "scaling_and_descent": r"raw: \d{4} steps\nscaled: \d\d steps",
    "overfitting": r"LinearRegression .* held out -.*\nRidgeCV .* held out 0.[89]",
}


def run(script, folder):
    done = subprocess.run(
        [sys.executable, script],
        cwd=folder,
        env=os.environ | {"MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    (script := tmp_path / "page.py").write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
    )
    run(script, tmp_path)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.stem)
def test_example(script, tmp_path):
    assert re.search(PRINTS[script.stem], run(script, tmp_path))
