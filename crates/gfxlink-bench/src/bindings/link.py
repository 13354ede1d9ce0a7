"""Prints the seconds that each link of two objects in memory takes: link.py CALLS A.o B.o"""

import sys
import timeit
from pathlib import Path

import gfxlink

objects = [Path(name).read_bytes() for name in sys.argv[2:]]
print(*timeit.repeat(lambda: gfxlink.link(objects), number=1, repeat=int(sys.argv[1])), sep="\n")
