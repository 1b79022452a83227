"""The error that is shown to a user without a traceback."""


class UserError(Exception):
    """Bad input or an unusable file. The message is one line that names the cause."""
