"""Finds NVRTC for the extension's device search, and warns about unusable GPUs."""

import os
import sys
import warnings

# Where NVIDIA's packages for CUDA 13 and 12 put NVRTC, under a folder of `sys.path`.
NVRTC_FOLDERS = (
    ["nvidia/cu13/bin/x86_64", "nvidia/cuda_nvrtc/bin"]
    if os.name == "nt"
    else ["nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"]
)


def nvrtc_folders() -> list[str]:
    """The folders in which pip has installed NVRTC."""
    roots = [root for root in sys.path if isinstance(root, str)]
    folders = (os.path.join(root, it) for root in roots for it in NVRTC_FOLDERS)
    return list(filter(os.path.isdir, folders))


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "manymat"


def warn_of_unusable_gpus(chosen: str, reasons: list[str]) -> None:
    """Issues a warning that points at the line where the user's program called manymat."""
    level, frame = 1, sys._getframe()
    while frame.f_back and _is_ours(frame.f_globals.get("__name__", "")):
        level, frame = level + 1, frame.f_back
    message = (
        f"manymat passed over a GPU, and its default device is {chosen}. "
        + "".join(f"{reason}. " for reason in dict.fromkeys(reasons))
        + "To choose a device without this warning, set MANYMAT_DEVICE."
    )
    warnings.warn(message, RuntimeWarning, stacklevel=level)
