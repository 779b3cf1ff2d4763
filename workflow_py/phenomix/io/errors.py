"""The one exception for a user's mistake."""


class InputError(ValueError):
    """Bad input. The message names the file, the place and the remedy, and never a patient."""
