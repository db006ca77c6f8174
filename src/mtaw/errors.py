"""The errors that a user can mend."""

import errno
import os
from collections.abc import Iterator

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class UserError(Exception):
    """Bad input or settings. The command line prints the message alone, with no traceback."""


class UpdateRefused(UserError):
    """An update failed its gate, so the model in use stays."""


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and then each that led to it."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def full_disk(error: BaseException) -> str | None:
    """The system's words, if a write found no room. DuckDB and safetensors pass on only those."""
    texts = [os.strerror(number) for number in NO_ROOM]
    return next((text for cause in causes(error) for text in texts if text in str(cause)), None)


def is_interrupt(error: BaseException) -> bool:
    """DuckDB turns Ctrl-C into an error of its own."""
    return any(
        isinstance(cause, KeyboardInterrupt) or str(cause) == "Query interrupted"
        for cause in causes(error)
    )
