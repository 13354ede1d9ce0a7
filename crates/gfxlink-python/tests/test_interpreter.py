"""The module leaves its interpreter running, and in control."""

import contextlib
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gfxlink
import pytest
from conftest import OBJECTS, SAMPLES, bitcode


@pytest.mark.filterwarnings("ignore::gfxlink.Remark")
def test_damaged_inputs_give_results_or_errors(stencil: Path) -> None:
    dice, refusals = random.Random(1), []
    files = [OBJECTS[0], stencil, *sorted(SAMPLES.glob("containers/*.bin"))]
    for _ in range(300):
        data = bytearray(dice.choice(files).read_bytes())
        for _ in range(dice.randint(1, 8)):
            data[dice.randrange(len(data))] = dice.choice([0, 0xFF, dice.randrange(256)])
        for job in gfxlink.kernels, gfxlink.check, gfxlink.metadata:
            try:
                job(data)
            except gfxlink.LinkError as error:
                refusals += error.diagnostics
        with contextlib.suppress(gfxlink.LinkError):
            gfxlink.link([data, *OBJECTS[1:]])
    assert refusals and all(it.cause != "internal" for it in refusals)


def test_other_threads_run_during_a_call(stencil: Path) -> None:
    # The call cannot end until a Python thread has fed it.
    os.mkfifo("pipe")
    feeder = threading.Timer(0.1, Path("pipe").write_bytes, [stencil.read_bytes()])
    feeder.start()
    assert len(gfxlink.kernels("pipe")) == 3
    feeder.join()


def test_threads_and_forked_children_link_alike() -> None:
    expected = gfxlink.link(OBJECTS)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(gfxlink.link, [OBJECTS] * 16)) == [expected] * 16
    # A scan starts threads, which a child does not inherit.
    kernels = gfxlink.kernels(expected)
    with multiprocessing.get_context("fork").Pool(2) as children:
        assert children.map_async(gfxlink.kernels, [expected] * 2).get(60) == [kernels] * 2


def interrupt(call: str, started: Path) -> None:
    # A job in the background inherits an ignored SIGINT.
    start = "import gfxlink, signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    script = f"{start}\ntry: gfxlink.{call}\nexcept KeyboardInterrupt: print('stopped')"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as python:
        try:
            while not started.exists() or not started.read_text():
                assert python.poll() is None
                time.sleep(0.02)
            python.send_signal(signal.SIGINT)
            assert python.communicate(timeout=60)[0] == b"stopped\n"
        finally:
            python.kill()


def test_ctrl_c_ends_a_link_and_its_compilers() -> None:
    for name in "kernel", "library":
        Path(f"{name}.bc").write_bytes(bitcode(name))
    launcher = f"sh -c 'echo $$ >{Path.cwd()}/started; exec sleep 600'"
    call = f"link(['kernel.bc', 'library.bc'], target='gfx90a', launcher={launcher!r})"
    interrupt(call, Path("started"))
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("started").read_text()), 0)


def test_ctrl_c_ends_a_call_that_waits_for_its_input() -> None:
    os.mkfifo("pipe")
    with subprocess.Popen(["sh", "-c", "exec 3>pipe; echo >started; exec sleep 600"]) as writer:
        try:
            interrupt("kernels('pipe')", Path("started"))
        finally:
            writer.kill()
