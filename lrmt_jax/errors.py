"""The one exception that is meant for users."""


class UserError(Exception):
    """A fault in the user's files, flags or run folder. The message is one line, and says what to change."""


class Stopped(UserError):
    """Training has had SIGTERM, and has saved its state."""
