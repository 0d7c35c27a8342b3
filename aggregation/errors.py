"""The one exception that means "your input, not our bug"."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the place, and is fit to show a user."""
