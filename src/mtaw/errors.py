"""The errors that a user can mend."""


class UserError(Exception):
    """Bad input or settings. The command line prints the message alone, with no traceback."""
