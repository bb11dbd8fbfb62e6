"""Each kind of array: how to make one from NumPy's, and how to read one back."""

import os
from functools import partial

import manymat
import numpy as np


class Kind:
    is_mutable = True
    takes_negative_steps = True

    def get(self, array):
        assert isinstance(array, self.types), type(array)
        return np.asarray(self.to_numpy(array))

    def to_numpy(self, array):
        return array

    def view(self, values, index):
        """`values[index]`, as a view wherever the library has views."""
        return self.put(values)[index]

    def call(self, function, *args, **options):
        """Calls `function` on arrays of this kind, converting from and to NumPy arrays."""
        given = [self.put(x) if isinstance(x, np.ndarray) else x for x in args]
        results = self.get_all(function(*given, **options))
        for before, after in zip(args, given, strict=True):
            if isinstance(before, np.ndarray):
                np.testing.assert_array_equal(self.get(after), before)
        return results

    def get_all(self, results):
        if not isinstance(results, tuple):
            return self.get(results)
        return getattr(results, "_make", tuple)(map(self.get_all, results))


class NumPy(Kind):
    types = np.ndarray, np.generic

    def put(self, values):
        return values.copy()


class Resident(Kind):
    types = manymat.Array

    def put(self, values):
        return manymat.asarray(values)

    def view(self, values, index):
        return self.put(values[index])


class Torch(Kind):
    takes_negative_steps = False

    def __init__(self, device):
        import torch

        self.torch, self.types, self.device = torch, torch.Tensor, device

    def put(self, values):
        return self.torch.tensor(values.copy(), device=self.device)

    def to_numpy(self, array):
        assert array.device.type == self.device
        return array.numpy(force=True)


class CuPy(Kind):
    def __init__(self):
        import cupy

        self.cupy, self.types = cupy, cupy.ndarray

    def put(self, values):
        return self.cupy.array(values)

    def to_numpy(self, array):
        return array.get()


class Simulated(CuPy):
    def __init__(self):
        import simulated_cupy

        simulated_cupy.install()
        super().__init__()


class Jax(Kind):
    is_mutable = False

    def __init__(self, platform):
        # The other libraries need memory too.
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax

        jax.config.update("jax_enable_x64", True)
        self.jax, self.types, self.device = jax, jax.Array, jax.devices(platform)[0]

    def put(self, values):
        return self.jax.device_put(values.copy(), self.device)

    def to_numpy(self, array):
        assert array.device == self.device
        return array


KINDS = {
    "numpy": NumPy,
    "resident": Resident,
    "torch": partial(Torch, "cpu"),
    "jax": partial(Jax, "cpu"),
    "torch-cuda": partial(Torch, "cuda"),
    "jax-cuda": partial(Jax, "cuda"),
    "cupy": CuPy,
    "simulated": Simulated,
}
