#!/usr/bin/env python3
"""Compiles the OpenCL C on standard input for the GPU that DISGUISE names, with the options that are its arguments.

It prints the bytes of private memory and of spills as the driver would report them, and then the registers and the width
of a subgroup. Sources and results are kept in the folder OFFLINE_KERNELS, so that nothing is compiled twice.
"""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def run(command: list[str | Path], **environment: str) -> str:
    done = subprocess.run(
        command,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(
            f"{command[0]} ended with {done.returncode}\n{done.stdout}{done.stderr}"
        )
    return done.stdout


def field(name: str, metadata: str) -> int:
    """A number from the YAML that both compilers describe a kernel in."""
    return int(re.findall(rf"{name}:\s+(\d+)", metadata)[0])


def for_amd(gpu: str, source: Path, options: list[str]) -> list[int]:
    root = Path(os.environ["AMD_COMPILER"])
    target = [
        "-target",
        "amdgcn-amd-amdhsa",
        f"-mcpu={gpu}",
        f"--rocm-device-lib-path={root}/lib/amdgcn/bitcode",
    ]
    assembly = run(
        [root / "bin/clang-19", *target, "-O3", *options, "-S", source, "-o", "-"]
    )
    private, registers, width = (
        field(name, assembly)
        for name in ["private_segment_fixed_size", "vgpr_count", "wavefront_size"]
    )
    return [private, 0, registers, width]


def for_intel(gpu: str, source: Path, options: list[str]) -> list[int]:
    root = Path(os.environ["INTEL_COMPILER"])
    target = ["-device", {"dg2": "dg2-g10"}.get(gpu, gpu), "--format", "zebin"]
    with tempfile.TemporaryDirectory() as folder:
        run(
            [
                root / "usr/bin/ocloc",
                "compile",
                *target,
                "-options",
                " ".join(options),
                "-file",
                source,
                "-out_dir",
                folder,
            ],
            LD_LIBRARY_PATH=str(root / "usr/lib/x86_64-linux-gnu"),
        )
        metadata = next(Path(folder).glob("*.bin")).read_text(errors="replace")
    buffers = re.findall(r"usage:\s+(\w+)_space\s+size:\s+(\d+)", metadata)
    private = sum(int(size) for usage, size in buffers if usage == "private")
    spilled = sum(int(size) for _, size in buffers) - private
    return [
        private,
        spilled,
        field("grf_count", metadata),
        field("simd_size", metadata),
    ]


def main() -> None:
    gpu, options, text = os.environ["DISGUISE"], sys.argv[1:], sys.stdin.read()
    key = hashlib.sha256(repr([options, text]).encode()).hexdigest()[:16]
    source = Path(os.environ["OFFLINE_KERNELS"], f"{gpu}-{key}.cl")
    result = source.with_suffix(".txt")
    if not result.exists():
        source.write_text(text)
        compile_for = for_amd if gpu.startswith("gfx") else for_intel
        private, spilled, registers, width = compile_for(gpu, source, options)
        result.write_text(
            f"{private} bytes private, {spilled} spilled, {registers} registers, {width} lanes"
        )
    print(result.read_text())
    with open(os.environ["OFFLINE_LOG"], "a") as log:
        print(f"{source.name}: {result.read_text()}", file=log)


if __name__ == "__main__":
    main()
