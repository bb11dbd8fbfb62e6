"""Finding NVRTC, on a machine that has the simulator's driver and no CUDA toolkit."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ARRAYS = ["simulated"]
SCRIPT = """import sys, manymat
sys.path += sys.argv[1:]
print(manymat.asarray([1.0]).device, manymat.linalg.det([[2.0]]))
"""


@pytest.fixture
def simulator(kind):
    """The one library that stands in for both the driver and NVRTC."""
    return Path(os.environ["LD_LIBRARY_PATH"], "libcuda.so")


@pytest.fixture
def run(simulator, tmp_path):
    """Runs the script with only the driver on the library path, and no OpenCL."""
    for name in "libcuda.so", "libcuda.so.1", "compile.py", "prelude.h", "interface.h":
        (tmp_path / name).symlink_to(simulator.with_name(name))

    def run(*arguments, selector=""):
        folders = dict.fromkeys(["LD_LIBRARY_PATH", "OCL_ICD_VENDORS"], str(tmp_path))
        environment = {**os.environ, **folders, "MANYMAT_DEVICE": selector}
        command = [sys.executable, "-c", SCRIPT, *arguments]
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=True
        )
        return done.stdout, done.stderr

    return run


def test_a_gpu_that_is_passed_over_gives_one_warning_with_the_cure(run):
    output, warnings = run()
    assert output == "host 2.0\n"
    assert warnings.startswith("<string>:3: RuntimeWarning: manymat passed over a GPU")
    assert warnings.count("pip install 'nvidia-cuda-nvrtc==13.*'") == 1
    assert run(selector="host") == ("host 2.0\n", "")


@pytest.mark.parametrize(("package", "major"), [("cu13", 13), ("cuda_nvrtc", 12)])
def test_pips_nvrtc_is_found(run, simulator, tmp_path, package, major):
    folder = tmp_path / "site-packages/nvidia" / package / "lib"
    folder.mkdir(parents=True)
    for name in f"libnvrtc.so.{major}", "libnvrtc-builtins.so.13.0":
        (folder / name).symlink_to(simulator)
    assert run(tmp_path / "site-packages") == ("cuda:0 2.0\n", "")
