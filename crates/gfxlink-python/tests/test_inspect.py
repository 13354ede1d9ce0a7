from pathlib import Path

import gfxlink
import pytest
from conftest import OBJECTS, SAMPLES, assert_same, program, program_json

BUNDLE = SAMPLES / "containers/bundle.bin"


def test_kernels_have_the_keys_of_the_json(stencil: Path) -> None:
    data = program_json("kernels", stencil, BUNDLE)
    assert_same(gfxlink.kernels([stencil, BUNDLE]), data["kernels"])
    data = program_json("kernels", stencil, "--workgroup=512", "--dynamic-lds=16384")
    assert_same(gfxlink.kernels(stencil, workgroup=512, dynamic_lds=16384), data["kernels"])


def test_kernels_takes_a_path_bytes_or_a_result(stencil: Path) -> None:
    given: list[str | bytes | gfxlink.LinkResult]
    given = [str(stencil), stencil.read_bytes(), gfxlink.link(OBJECTS)]
    for each in given:
        assert [kernel.vgprs for kernel in gfxlink.kernels(each)] == [122, 122, 6]
    assert [kernel.lds for kernel in gfxlink.kernels(stencil, name="peak")] == [2048]
    assert {kernel.target for kernel in gfxlink.kernels(BUNDLE, target="gfx9*")} == {"gfx900"}


def test_a_note_is_a_warning() -> None:
    with pytest.warns(gfxlink.Remark, match="not linked yet") as caught:
        gfxlink.kernels(OBJECTS[0])
    assert caught[0].filename == __file__


def test_an_unreadable_input_raises_with_what_the_others_gave(stencil: Path) -> None:
    with pytest.raises(gfxlink.LinkError, match="absent") as raised:
        gfxlink.kernels([stencil, "absent"])
    assert raised.value.partial == gfxlink.kernels(stencil)
    with pytest.raises(gfxlink.LinkError, match="<input>"):
        gfxlink.kernels(b"plain text")
    with pytest.raises(gfxlink.LinkError, match="workgroup"):
        gfxlink.kernels(stencil, workgroup=0)
    with pytest.raises(ValueError, match="-1"):
        gfxlink.kernels(stencil, dynamic_lds=-1)


def test_why_explains_a_binary_or_a_links_inputs(stencil: Path) -> None:
    for inputs in [stencil], OBJECTS:
        answers = gfxlink.why("advance", inputs)
        assert_same(answers, program_json("why", "advance", *inputs)["kernels"])
    [answer] = gfxlink.why("advance", gfxlink.link(OBJECTS))
    assert answer.why is not None
    assert gfxlink.demangle(answer.why.vgprs.chain[-1].function) == "pressure(Cell const&)"
    with pytest.raises(gfxlink.LinkError, match="nothing_like_it"):
        gfxlink.why("nothing_like_it", stencil)


def test_check_returns_its_findings(stencil: Path) -> None:
    assert gfxlink.check(stencil).passed
    budget = b"version = 1\n[[budget]]\nmax_vgprs = 100\n"
    Path("budget.toml").write_bytes(budget)
    result = gfxlink.check(stencil, budget=budget)
    assert_same(result, program_json("check", stencil, "--budget=budget.toml"))
    assert (result.passed, result.errors) == (False, 2)
    assert gfxlink.check(stencil, budget="budget.toml", allow="budget").passed
    with pytest.raises(gfxlink.LinkError, match="no-such-rule"):
        gfxlink.check(stencil, allow="no-such-rule")


def test_check_finds_what_a_device_lacks() -> None:
    result = gfxlink.check(BUNDLE, device=["gfx1100", "gfx1201"], rocm="6.4")
    assert_same(result, program_json("check", BUNDLE, "--device=gfx1100,gfx1201", "--rocm=6.4"))
    assert [(it.rule, it.device) for it in result.findings] == [("no-code", "gfx1201")]
    with pytest.raises(gfxlink.LinkError, match="gfx9000"):
        gfxlink.check(BUNDLE, device="gfx9000")


def test_diff_compares_builds_or_a_saved_baseline(stencil: Path) -> None:
    Path("old.json").write_text(program("kernels", stencil, "--json").stdout)
    same = gfxlink.diff("old.json", gfxlink.link(OBJECTS))
    assert (same.changes, same.unchanged, same.regressed) == ([], 3, False)
    Path("old.json").write_text(Path("old.json").read_text().replace("204", "200"))
    worse = gfxlink.diff("old.json", stencil)
    assert_same(worse, program_json("diff", "old.json", stencil))
    assert worse.regressed
    assert [(it.metric, it.old, it.new) for it in worse.changes[0].deltas] == [
        ("scratch", 200, 204)
    ]


def test_metadata_is_read_and_converted(stencil: Path) -> None:
    [read] = gfxlink.metadata(stencil)
    [data] = program_json("meta", stencil)["programs"]
    assert_same(read, {**data, "text": read.text})
    [converted] = gfxlink.metadata(read.text.encode(), to="v5")
    assert converted.dialect == "v5" and converted.metadata["amdhsa.version"] == [1, 2]
    assert converted.metadata["amdhsa.kernels"][0][".vgpr_count"] == 122
    with pytest.raises(gfxlink.LinkError, match="v9"):
        gfxlink.metadata(stencil, to="v9")
