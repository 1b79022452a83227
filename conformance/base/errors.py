"""How a command ends: its exit status, and the error that is shown without a traceback."""


class UserError(Exception):
    """Bad input or an unusable file. The message is one line that names the cause."""


EXIT_STATUS = {"PASS": 0, "FAIL": 1, "BLOCK": 1, "INCOMPLETE": 2, "REVIEW": 3}
