"""What the functions raise."""

from collections.abc import Iterable
from typing import Any

from .results import Diagnostic


class LinkError(Exception):
    """gfxlink refuses a link or any other job. Its text is the program's message.

    `diagnostics` has the errors and warnings as data. `partial` has what was found out before: the
    kernels of a refused link, or the result for the inputs that could be read.
    """

    def __init__(
        self, message: str, diagnostics: Iterable[Diagnostic] = (), partial: Any = None
    ) -> None:
        super().__init__(message)
        self.diagnostics = list(diagnostics)
        self.partial = partial


class Remark(UserWarning):
    """A note or warning about an input that was read all the same."""
