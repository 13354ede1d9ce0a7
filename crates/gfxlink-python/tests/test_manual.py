import re

import pytest
from conftest import ROOT


def test_the_manuals_code_runs(
    monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs/python.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), {})
    assert "advance(Cell const*, Cell*, double) 122 4\n" in capsys.readouterr().out
