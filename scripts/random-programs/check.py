#!/usr/bin/env python3
"""Holds gfxlink against LTO on random programs, and its cache against cold links.

Each program runs on an instruction interpreter, which is the package `gpu` on PYTHONPATH.
The clang and ld.lld on PATH compile it.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from gpu import dispatch, loader
from gpu.errors import Failure
from gpu.targets import TARGETS
from program import MOST_THREADS, Program

COMPILE = [
    *("clang", "-x", "hip", "--offload-device-only", "--no-gpu-bundle-output", "-emit-llvm", "-c"),
    *("-nogpulib", "-nogpuinc", "-fgpu-rdc", "-fgpu-allow-device-init", "-O2"),
]
PARTITIONS = ["kernel", "kernel", "auto", "file"]


class Mismatch(Exception):
    """gfxlink is at fault."""


class Trial:
    def __init__(self, seed: int, linker: Path, folder: Path) -> None:
        random = Random(seed)
        self.gpu, self.partition = random.choice(sorted(TARGETS)), random.choice(PARTITIONS)
        self.debug = ["-g"] * (random.random() < 0.15)
        self.program, self.linker, self.folder = Program(random), linker, folder
        self.files: dict[str, str] = {}

    def run(self, *command: str | Path) -> None:
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True)

    def compile(self) -> None:
        old, self.files = self.files, self.program.files()
        changed = [name for name, text in self.files.items() if old.get(name) != text]
        for name in changed:
            (self.folder / name).write_text(self.files[name])
        for name in self.files if "all.h" in changed else changed:
            if name.endswith(".hip"):
                flags = [f"--offload-arch={self.gpu}", *self.debug]
                self.run(*COMPILE, *flags, name, "-o", f"{name}.bc")

    def link(self, linker: str | Path, output: str, *options: str) -> bytes:
        inputs = [f"{name}.bc" for name in self.files if name.endswith(".hip")]
        line = ["-shared", "--no-undefined", f"-plugin-opt=mcpu={self.gpu}", *inputs]
        self.run(linker, *line, *options, "-o", output)
        return (self.folder / output).read_bytes()

    def link_ours(self, output: str, cache: str) -> bytes:
        options = [f"--partition={self.partition}", "--whole-program=never", "--clang=clang"]
        try:
            return self.link(self.linker, output, *options, cache)
        except subprocess.CalledProcessError as error:
            raise Mismatch(f"the link is refused:\n{error.stderr}") from error

    def results(self, code_object: bytes) -> list[list[int]]:
        """What the kernels write, each launched twice so that it sees what the others left."""
        code = loader.load(code_object, TARGETS[self.gpu])
        for kernel in code.kernels.values():
            if kernel.metadata.get(".kind") == "init":
                dispatch.launch(code, kernel, threads=1)
        launches = [(it.name, min(it.bound, MOST_THREADS)) for it in self.program.kernels] * 2
        return [list(dispatch.launch(code, code.kernels[name], n, n)) for name, n in launches]

    def check(self, edits: int, cache: Path) -> None:
        self.compile()
        ours = self.link_ours("cached.co", f"--cache-dir={cache}")
        for _ in range(edits):
            edit = self.program.edit()
            self.compile()
            ours = self.link_ours("cached.co", f"--cache-dir={cache}")
            if ours != self.link_ours("cold.co", "--no-cache"):
                raise Mismatch(f"after the edit '{edit}', the cached link differs from a cold one")
        expected = self.results(self.link("ld.lld", "lto.co"))
        try:
            if self.results(ours) != expected:
                raise Mismatch("its results are not LTO's")
        except Failure as failure:
            raise Mismatch(str(failure)) from failure


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("linker", type=Path, help="the path of ld-gfxlink")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=10, help="how many programs to try")
    parser.add_argument("--edits", type=int, default=2, help="how many edits to make to each")
    parser.add_argument("--keep", type=Path, help="a folder for the programs that fail")
    args = parser.parse_args()

    wrong = unjudged = 0
    # All programs share one cache, so that a key which leaves something out can collide.
    with tempfile.TemporaryDirectory() as cache:
        for seed in range(args.first, args.first + args.count):
            with tempfile.TemporaryDirectory() as folder:
                trial = Trial(seed, args.linker.resolve(), Path(folder))
                try:
                    trial.check(args.edits, Path(cache))
                    continue
                except Mismatch as mismatch:
                    wrong, message = wrong + 1, f"WRONG: {mismatch}"
                except Failure as failure:
                    unjudged, message = unjudged + 1, f"LTO's code does not run: {failure}"
                except subprocess.CalledProcessError as error:
                    unjudged, message = unjudged + 1, f"LLVM rejects it:\n{error.stderr[:600]}"
                print(f"seed {seed}, {trial.gpu}, {trial.partition}: {message}", flush=True)
                if args.keep:
                    shutil.copytree(folder, args.keep / str(seed), dirs_exist_ok=True)
    print(f"{args.count - wrong - unjudged} right, {wrong} wrong, {unjudged} without an oracle")
    return 1 if wrong or 4 * unjudged > args.count else 0


if __name__ == "__main__":
    sys.exit(main())
