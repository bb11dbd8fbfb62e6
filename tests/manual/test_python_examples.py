"""Runs the Python examples of the manual, which assert their own results.

They need the package `manymat`, and those of python.md also need PyTorch.
"""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def run_page(name: str) -> None:
    """Runs the page's blocks in order, in one namespace, with the page's line numbers."""
    page = DOCS / name
    text = page.read_text(encoding="utf-8")
    blocks = list(re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    assert blocks, f"{name} has no Python examples"
    namespace: dict[str, object] = {}
    for block in blocks:
        assert "assert " in block[1], f"this example checks nothing:\n{block[1]}"
        padding = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(padding + block[1], page, "exec"), namespace)  # noqa: S102


def test_the_tutorial() -> None:
    run_page("tutorial.md")


def test_the_python_guide() -> None:
    run_page("python.md")


def test_the_guide_to_fused_programs() -> None:
    run_page("fused.md")


def test_the_guide_to_pytorch_and_jax() -> None:
    run_page("frameworks.md")


def test_the_readme() -> None:
    run_page("../README.md")
