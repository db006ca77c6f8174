"""The errors that a user can fix."""

import errno
import os
from collections.abc import Iterator

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class UserError(Exception):
    """Bad input or settings. The command line prints the message alone, with no traceback."""


class UpdateRefused(UserError):
    """An update failed its gate, so the model in use stays."""


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield the error and then its chain of causes."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def full_disk(error: BaseException) -> str | None:
    """The OS message if the disk was full, found by text: DuckDB and safetensors drop errno."""
    texts = [os.strerror(number) for number in NO_ROOM]
    return next((text for cause in causes(error) for text in texts if text in str(cause)), None)


def is_interrupt(error: BaseException) -> bool:
    """Whether Ctrl-C caused the error. DuckDB reports it with an exception of its own."""
    return any(
        isinstance(cause, KeyboardInterrupt) or str(cause) == "Query interrupted"
        for cause in causes(error)
    )
