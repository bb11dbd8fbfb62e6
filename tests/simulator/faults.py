"""Checks that the simulator stops at each kind of fault: faults.py FOLDER_OF_THE_SIMULATOR"""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

THREADS, SHARED_BYTES, GLOBAL_BYTES = 128, 8192, 4096
KERNEL = """
extern "C" __global__ void kernel(int* global) {{
    extern __shared__ int shared[];
    const unsigned id = threadIdx.x, start = __cvta_generic_to_shared(shared);
    const unsigned long long operand = 1ull << 62 | start / 16;
    float acc[4] = {{}};
    {}
}}"""
COPY = 'asm("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"({}), "l"({}));'
WGMMA = """asm("wgmma.fence.sync.aligned;");
    asm("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;"
        : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3]) : "l"(operand));
    asm("wgmma.commit_group.sync.aligned;");"""
STALE = "false assumption"

# Each entry is a kernel's body and a part of the error message that it must cause.
FAULTS = [
    ("global[1024] = 0;", "out of bounds"),
    ("shared[2048] = 0;", "out of bounds"),
    ("*(uint4*)global = *(uint4*)(global + 1);", "misaligned"),
    ("__builtin_assume(shared[id] == 0);", STALE),
    ("shared[id] = 1; __builtin_assume(shared[id / 32 * 32 ^ 32] == 1);", STALE),
    (
        "*global = 1;"
        + COPY.format("start", "global")
        + "__builtin_assume(*shared == 1);",
        STALE,
    ),
    (COPY.format("start + 8", "global"), "not a multiple of 16"),
    (COPY.format("start", "global + 1024"), "out of bounds"),
    (
        'if (id == 5) __syncthreads(); else asm("bar.warp.sync 0xffffffff;");',
        "deadlock",
    ),
    (WGMMA, "no thread waited"),
    (
        WGMMA + 'shared[0] = 0; asm("wgmma.wait_group.sync.aligned 0;");',
        "changed while",
    ),
    ('asm("brkpt;");', "not simulated"),
]


def launch(folder: str, binary: str) -> None:
    """Runs one group of a compiled kernel."""
    cuda = ctypes.CDLL(f"{folder}/libcuda.so")
    memory, module, kernel = (ctypes.pointer(ctypes.c_void_p()) for _ in range(3))
    cuda.cuMemAlloc_v2(memory, ctypes.c_size_t(GLOBAL_BYTES))
    cuda.cuModuleLoadData(module, Path(binary).read_bytes())
    cuda.cuModuleGetFunction(kernel, module.contents, b"kernel")
    grid, group = (1, 1, 1), (THREADS, 1, 1)
    cuda.cuLaunchKernel(
        kernel.contents, *grid, *group, SHARED_BYTES, None, ctypes.byref(memory)
    )


def error_message(folder: str, body: str) -> str:
    """Runs a kernel in a child process, which a fault aborts, and returns its stderr."""
    with tempfile.TemporaryDirectory() as work:
        source, binary = f"{work}/source", f"{work}/binary"
        Path(source).write_text(KERNEL.format(body))
        build = [sys.executable, f"{folder}/compile.py", source, binary, "sm_90a"]
        subprocess.run(build, check=True)
        run = [sys.executable, __file__, folder, binary]
        return subprocess.run(
            run, stderr=subprocess.PIPE, text=True, check=False
        ).stderr


def main(folder: str) -> None:
    for body, expected in FAULTS:
        if expected not in (message := error_message(folder, body)):
            sys.exit(f"{body}\nshould fail with {expected!r}, but gave {message!r}")
    print(f"the simulator stops at all {len(FAULTS)} faults")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        launch(*sys.argv[1:])
    else:
        main(sys.argv[1])
