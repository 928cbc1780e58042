"""The one exception whose text is meant for users."""


class ProctorError(Exception):
    """A failure that the user can act on. The message names the field or file, and the cure.

    `reason` is the CamelCase word under which the failure appears in a status.
    """

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
