"""These tests need the wheel installed. The program in it is their oracle for JSON and messages."""

import dataclasses
import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

import gfxlink
import pytest

ROOT = Path(__file__).parents[3]
SAMPLES = ROOT / "crates/gfxlink-testkit/samples"
OBJECTS = [ROOT / f"examples/stencil/{name}.o" for name in ("main", "flux", "eos", "reduce")]
PROGRAMS = Path(sysconfig.get_path("scripts"))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GFXLINK_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def stencil() -> Path:
    gfxlink.link(OBJECTS, output="stencil.hsaco")
    return Path("stencil.hsaco")


def tool(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("GFXLINK_NO_SKIP") else pytest.skip)(f"{name} is absent")
    return str(path)


def bitcode(name: str) -> bytes:
    command = [tool("llvm-as"), str(ROOT / f"examples/c/{name}.ll"), "-o", "-"]
    return subprocess.check_output(command)


def program(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [PROGRAMS / "gfxlink", *words], capture_output=True, text=True, check=False
    )


def program_json(*words: str | Path) -> Any:
    data = json.loads(program(*words, "--json").stdout)
    del data["schema"]
    return data


def assert_same(value: Any, data: Any) -> None:
    """Each key is a declared attribute with that value, and all other attributes are None."""
    if dataclasses.is_dataclass(value):
        names = {field.name for field in dataclasses.fields(value)}
        assert data.keys() <= names
        for name in names:
            assert_same(getattr(value, name), data.get(name))
    elif isinstance(value, list):
        for item, item_data in zip(value, data, strict=True):
            assert_same(item, item_data)
    else:
        assert value == data
