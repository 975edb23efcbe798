"""The error that users are meant to read."""


class UnhissError(Exception):
    """A problem that the user can put right. Its message is one plain line that names the cause."""
