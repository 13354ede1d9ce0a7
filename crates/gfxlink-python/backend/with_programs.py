"""The build backend: maturin, which alone would leave the two programs out of the wheel."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import maturin

# maturin packs this folder, which pyproject.toml names, and pip installs its files beside `python`.
SCRIPTS = Path("target/wheel-data/scripts")
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def _build_programs() -> None:
    if shutil.which("cargo") is None:
        raise SystemExit("error: building gfxlink needs Rust 1.95 or later: see https://rustup.rs")
    command = ["cargo", "build", "--locked", "--release", "--bins", "-pgfxlink", "-pgfxlink-python"]
    command.append("--message-format=json-render-diagnostics")
    built = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    _clear_programs()
    for line in built.stdout.splitlines():
        if program := json.loads(line).get("executable"):
            shutil.copy(program, SCRIPTS)


def _clear_programs() -> None:
    shutil.rmtree(SCRIPTS, ignore_errors=True)
    SCRIPTS.mkdir(parents=True)


def build_wheel(*args: Any, **kwargs: Any) -> str:
    _build_programs()
    return str(maturin.build_wheel(*args, **kwargs))


def build_editable(*args: Any, **kwargs: Any) -> str:
    _build_programs()
    return str(maturin.build_editable(*args, **kwargs))


def build_sdist(*args: Any, **kwargs: Any) -> str:
    _clear_programs()
    return str(maturin.build_sdist(*args, **kwargs))
