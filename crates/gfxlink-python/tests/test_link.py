import pickle
import subprocess
from pathlib import Path

import gfxlink
import pytest
from conftest import OBJECTS, PROGRAMS, assert_same, bitcode, program, program_json


def test_paths_and_bytes_give_the_programs_code_object() -> None:
    subprocess.run([PROGRAMS / "ld-gfxlink", *OBJECTS, "-o", "out"], check=True)
    expected = Path("out").read_bytes()
    assert gfxlink.link(OBJECTS).code == expected
    assert gfxlink.link(str(path) for path in OBJECTS).code == expected
    assert bytes(gfxlink.link({path.name: path.read_bytes() for path in OBJECTS})) == expected
    assert sorted(path.name for path in Path().iterdir()) == ["out"]


def test_the_result_has_the_keys_of_the_json() -> None:
    result, data = gfxlink.link(OBJECTS), program_json("link", *OBJECTS, "-o", "out")
    assert_same(result.kernels, data["kernels"])
    assert (result.target, result.warnings) == ("gfx90a", [])
    assert pickle.loads(pickle.dumps(result)) == result


def test_inputs_of_every_type_can_be_mixed() -> None:
    main, flux, eos, reduce = OBJECTS
    result = gfxlink.link(
        [memoryview(main.read_bytes()), bytearray(flux.read_bytes()), str(eos), reduce]
    )
    advance = result.kernels[0]
    assert gfxlink.demangle(advance.name) == "advance(Cell const*, Cell*, double)"
    assert (advance.file, advance.vgprs, advance.lds) == ("<input 0>", 122, 6168)


def test_keywords_are_flags() -> None:
    flags = ["--strip-all", "--build-id=0x1234", "--undefined=a", "--undefined=b", "--threads=1"]
    program("link", *OBJECTS, *flags, "-o", "out")
    result = gfxlink.link(
        OBJECTS, strip_all=True, build_id="0x1234", undefined=["a", "b"], threads=1, verbose=False
    )
    assert result.code == Path("out").read_bytes() != gfxlink.link(OBJECTS).code
    assert gfxlink.link(OBJECTS, args=flags, output="copy").code == result.code
    assert Path("copy").read_bytes() == result.code


def test_a_refusal_has_the_programs_message_and_its_diagnostics() -> None:
    with pytest.raises(gfxlink.LinkError) as raised:
        gfxlink.link(OBJECTS[0])
    assert f"error: {raised.value}\n" == program("link", OBJECTS[0], "-o", "out").stderr
    data = program_json("link", OBJECTS[0], "-o", "out")
    assert_same(raised.value.diagnostics, data["diagnostics"])
    assert raised.value.diagnostics[0].cause == "undefined-symbol"
    assert pickle.loads(pickle.dumps(raised.value)).diagnostics == raised.value.diagnostics


def test_warnings_are_in_the_result() -> None:
    [warning] = gfxlink.link(OBJECTS, args=["-z", "strange"]).warnings
    assert warning.severity == "warning" and "strange" in warning.message


def test_wrong_calls_say_what_is_wrong() -> None:
    with pytest.raises(gfxlink.LinkError, match="--gc-sections") as raised:
        gfxlink.link(OBJECTS, gc_section=True)
    assert raised.value.diagnostics[0].cause == "usage"
    with pytest.raises(gfxlink.LinkError, match="no input"):
        gfxlink.link([])
    with pytest.raises(gfxlink.LinkError, match="absent.o"):
        gfxlink.link("absent.o")
    with pytest.raises(gfxlink.LinkError, match="gfx942"):
        gfxlink.link(OBJECTS, target="gfx942")
    with pytest.raises(TypeError, match="not int"):
        gfxlink.link([3])  # type: ignore[list-item]
    with pytest.raises(TypeError, match="list of words"):
        gfxlink.link(OBJECTS, args="-s")
    with pytest.raises(ValueError, match="no target"):
        gfxlink.link(OBJECTS, target="gfx90a:xnack")


def test_an_input_is_never_the_output() -> None:
    Path("main.o").write_bytes(OBJECTS[0].read_bytes())
    with pytest.raises(gfxlink.LinkError, match="also an input"):
        gfxlink.link(["main.o", *OBJECTS[1:]], output="main.o")
    assert Path("main.o").read_bytes() == OBJECTS[0].read_bytes()


def test_bitcode_is_compiled_for_the_target() -> None:
    inputs = [bitcode("kernel"), bitcode("library")]
    result = gfxlink.link(inputs, target="gfx90a:xnack-", opt_level=3)
    assert [(it.name, it.lds) for it in result.kernels] == [("filter", 256 * 4)]
    assert result.target == gfxlink.kernels(result)[0].target == "gfx90a:xnack-"
