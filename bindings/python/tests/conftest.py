"""The tests in `routines/` run on each kind of array that `--arrays` names.

`mutable/` tests the kinds that can be written, `resident/` tests `manymat.Array`, and
`libraries/` tests what is specific to each library. `host/` needs the host as the default
device, `opencl/` needs an OpenCL device, and `cuda/` needs a GPU or the simulator. No test
is ever skipped: if a kind or a file is requested, it must be able to run.
"""

import kinds
import numpy as np
import pytest
import support


def pytest_addoption(parser):
    parser.addoption("--arrays", default="numpy,resident", help=", ".join(kinds.KINDS))


def pytest_generate_tests(metafunc):
    """A module can define `ARRAYS` to run on only those kinds."""
    if "kind" in metafunc.fixturenames:
        names = metafunc.config.getoption("arrays").split(",")
        about = getattr(metafunc.module, "ARRAYS", kinds.KINDS)
        names = [name for name in names if name in about]
        if not names:
            raise pytest.UsageError(f"--arrays must name one of {list(about)}")
        metafunc.parametrize("kind", names, indirect=True, scope="session")


@pytest.fixture(autouse=True)
def same_numbers_in_any_order():
    support.generator = np.random.default_rng(0)


@pytest.fixture(scope="session")
def kind(request):
    return kinds.KINDS[request.param]()
