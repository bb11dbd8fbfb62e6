"""Checks that docs/routine-index.md lists exactly the public routines.

Usage: routine_index.py FOLDER, where FOLDER is the output of `cargo doc`. Many Rust
routines are declared by macros, so their names are read from rustdoc's pages.
"""

import ast
import json
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "bindings/python/python/manymat"
# The public methods of the types below that compute nothing.
NOT_ROUTINES = {
    *(f"Routine::{name}" for name in ["local", "shared", "unstaged"]),
    *(f"Builder::{name}" for name in ["new", "of", "check"]),
}
# The guide to fused programs lists all their functions, and the index only some. It describes these in words.
FUSED = "Fused programs"
DESCRIBED_IN_WORDS = re.compile(r"a(rc)?(sin|cos|tan)[h2]?|\w+_along")


def rust_functions(rustdoc: Path, module: str) -> set[str]:
    script = (rustdoc / module / "sidebar-items.js").read_text()
    items = json.loads(script[script.index("{") : script.rindex("}") + 1])
    return {f"{module}::{name}" for name in items["fn"]}


def rust_methods(rustdoc: Path, module: str, struct: str) -> set[str]:
    """The inherent methods. Those of traits have another CSS class."""
    page = (rustdoc / module / f"struct.{struct}.html").read_text()
    names = re.findall(r'id="method\.(\w+)" class="method"', page)
    return {f"{struct}::{name}" for name in names}


def python_functions(module: str, file: str) -> set[str]:
    """The names in the module's `__all__`, other than classes."""
    (names,) = (
        ast.literal_eval(node.value)
        for node in ast.parse((PACKAGE / file).read_text()).body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
    )
    return {f"{module}.{name}" for name in names if name.islower()}


def python_value_methods() -> set[str]:
    source = (PACKAGE / "fused/_value.py").read_text().split("\nclass Value:")[1]
    return {f"Value.{name}" for name in re.findall(r"def ([a-z]\w*)\(self", source)}


def c_routines(header: str) -> set[str]:
    typed = re.findall(r"manymat[SDCZ]([a-z]\w*(?:Batched|Ragged))\(", header)
    untyped = re.findall(r"manymat(Copy|\w*(?:Ex|Softmax|Norm|Attention))\(", header)
    return {*typed, *untyped}


def public_routines(rustdoc: Path) -> dict[str, set[str]]:
    """The names that belong in each column of the table."""
    header = (ROOT / "bindings/c/include/manymat.h").read_text()
    rust = rust_methods(rustdoc, "group", "Routine")
    for module in "blas", "lapack", "ops", "ragged":
        rust |= rust_functions(rustdoc, module)
    python = set()
    for module in "blas", "linalg", "ragged":
        python |= python_functions(module, f"{module}.py")
    python |= python_functions("ops", "ops/__init__.py") - {"ops.post"}
    fused = python_functions("fused", "fused/__init__.py") | python_value_methods()
    for struct in "Array", "Builder", "Value", "Cholesky", "Lu":
        fused |= rust_methods(rustdoc, "fused", struct)
    return {
        "Rust": rust - NOT_ROUTINES,
        "Python": python,
        "C": c_routines(header),
        FUSED: fused - NOT_ROUTINES,
    }


def listed_routines() -> dict[str, set[str]]:
    """The names in each column. Code that has spaces is an expression, not a name."""
    lines = (ROOT / "docs/routine-index.md").read_text().splitlines()
    rows = (line.split("|")[1:-1] for line in lines if line.startswith("|"))
    return {
        title.strip(): {
            code for code in "".join(cells).split("`")[1::2] if " " not in code
        }
        for title, *cells in zip(*rows, strict=True)
    }


def is_missing_from_guide(qualified_name: str) -> bool:
    name = re.split(r"\.|::", qualified_name)[-1]
    is_named = re.search(rf"[`.]{name}[`(]", (ROOT / "docs/fused.md").read_text())
    return not is_named and not DESCRIBED_IN_WORDS.fullmatch(name)


def main(doc_folder: str) -> int:
    listed, errors = listed_routines(), []
    for column, public in public_routines(Path(doc_folder, "manymat")).items():
        missing = public - listed[column]
        if column == FUSED:
            missing = set(filter(is_missing_from_guide, missing))
        errors += [f"{column} lacks `{name}`" for name in missing]
        errors += [
            f"{column} lists `{name}`, which does not exist"
            for name in listed[column] - public
        ]
    for error in sorted(errors):
        print(f"docs/routine-index.md: the column {error}", file=sys.stderr)
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
