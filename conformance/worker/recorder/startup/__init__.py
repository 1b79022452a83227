"""A folder on the `PYTHONPATH` of a watched program, for what Python and pytest import unasked."""
