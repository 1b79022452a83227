"""The catalogue of checks, and those that are no operation's."""
