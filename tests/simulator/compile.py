"""Compiles CUDA text to a shared object for the simulator: compile.py SOURCE OUTPUT OPTION...

Each `asm` statement becomes a call of the simulator, which interprets its PTX.
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
STRING = r'"(?:[^"\\]|\\.)*"'
TOKEN = re.compile(rf"{STRING}|[():,]|[^\"():,]+")
ASM = re.compile(r"\basm\s*(?:volatile\s*)?\(")
OPERAND = re.compile(rf"\s*((?:{STRING}\s*)+)(\(.*\))\s*", re.DOTALL)
SHARED = re.compile(r"extern\s+__shared__\s+(?:__align__\(\d+\)\s+)?(\w+)\s+(\w+)\[\]")
KERNEL = re.compile(r"__global__\b.*?\bvoid\s+(\w+)\s*\(", re.DOTALL)
EXPORT = 'extern "C" __attribute__((visibility("default")))'
# -pedantic-errors is there because NVRTC refuses extensions that g++ allows, such as empty arrays.
FLAGS = "-std=c++17 -pedantic-errors -Og -Wno-psabi -pipe -fno-strict-aliasing -fno-exceptions -fsanitize=alignment"
# The warnings of kernels/dialect/strict.h. The exceptions are unused functions and CUDA's `unroll` pragma, and three
# that Clang's -Wall does not have: comparisons of mixed signedness, arithmetic within a bitwise operation, and
# guesses at uninitialised variables, which are often wrong before loops are unrolled.
STRICT = """-Werror -Wall -Wundef -Wno-unused-function -Wno-unknown-pragmas
    -Wno-sign-compare -Wno-parentheses -Wno-maybe-uninitialized"""
LINK = "-shared -fPIC -fvisibility=hidden -nostdlib -Wl,--no-undefined -lcuda -lm -lc -lgcc"


def sections(text: str, start: int) -> tuple[list[list[str]], int]:
    """Splits the asm operands from `start` at colons, then at commas, and finds their end."""
    found, depth = [[""]], 0
    for match in TOKEN.finditer(text, start):
        token = match[0]
        if depth == 0 and token == ")":
            return found, match.end()
        if depth == 0 and token == ":":
            found.append([""])
        elif depth == 0 and token == ",":
            found[-1].append("")
        else:
            depth += (token == "(") - (token == ")")
            found[-1][-1] += token
    raise SyntaxError("an asm statement does not end")


def call(parts: list[list[str]]) -> str:
    """The call into the simulator that replaces an asm statement."""
    constraints, arguments = [], []
    for is_input, operands in enumerate(parts[1:3]):
        for operand in filter(None, map(OPERAND.fullmatch, operands)):
            constraints.append(operand[1] + '","')
            arguments.append(
                f"simulator::bits({'' if is_input else '&'}{operand[2]}), "
            )
    return (
        f'__extension__({{ static simulator::Statement statement_ = {{{parts[0][0]}, ""{"".join(constraints)}}};'
        f" const unsigned long long arguments_[] = {{{''.join(arguments)}0}};"
        " simulator::execute(statement_, arguments_); })"
    )


def translate(text: str) -> str:
    """Translates preprocessed CUDA to C++."""
    pieces, done = [], 0
    while statement := ASM.search(text, done):
        parts, end = sections(text, statement.end())
        pieces += [text[done : statement.start()], call(parts)]
        done = end
    pieces.append(text[done:])
    for kernel in KERNEL.findall(text):
        pieces.append(
            f"{EXPORT} void run_{kernel}(void** given) {{ simulator::call({kernel}, given); }}\n"
            f"{EXPORT} const int* sizes_{kernel}() {{ return simulator::sizes({kernel}); }}\n"
        )
    storage = r"\1* const \2 = (\1*)(simulator::shared_window + simulator::DYNAMIC_SHARED_START)"
    return SHARED.sub(storage, "".join(pieces))


def main(source: str, output: str, *options: str) -> int:
    arch = re.findall(r"sm_(\d+)(a?)", " ".join(options))[0]
    defines = ["-D__CUDACC__", f"-D__CUDA_ARCH__={arch[0]}0"]
    if arch[1]:
        defines.append(f"-D__CUDA_ARCH_FEAT_SM{arch[0]}_ALL")
    # Options apply to the whole source, so it is strict only if no user's text follows the library's.
    is_strict = Path(source).read_text().endswith("diagnostic pop\n#endif\n")
    warnings = STRICT.split() if is_strict else []
    preprocess = [
        "g++",
        "-E",
        "-P",
        *(warnings or ["-w"]),
        "-x",
        "c++",
        *defines,
        source,
    ]
    text = subprocess.run(
        preprocess, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    build = ["g++", *FLAGS.split(), "-include", f"{HERE}/prelude.h", "-x", "c++", "-"]
    link = ["-o", output, f"-L{HERE}", *LINK.split()]
    return subprocess.run(
        build + warnings + link, input=translate(text), text=True, check=False
    ).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
