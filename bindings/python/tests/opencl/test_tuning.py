import os
import subprocess
import sys

PROGRAM = """
import manymat, numpy as np

a = manymat.asarray(np.ones((50, 2, 2), "float32"), device="opencl")
calls = []
reports = manymat.tune(lambda: calls.extend(manymat.ops.softmax(a @ a) for _ in range(3)))
assert len(calls) == 3 and (calls[0] == 0.5).all()
assert 1 <= len(reports) <= 2 and all(it.seconds <= it.default_seconds for it in reports)
assert "tuned: " in manymat.explain(lambda: a @ a)
"""


def test_each_problem_is_tuned_once_and_saved(tmp_path):
    """A process reads the name of its tuning folder only once."""
    environment = os.environ | {"MANYMAT_TUNING_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", PROGRAM], env=environment, check=True)
    assert any("manymat tuning" in it.read_text() for it in tmp_path.glob("*.json"))
