"""What the five languages write alike."""


def join(*parts: str | None) -> str:
    """The parts that are present, with spaces between."""
    return " ".join(filter(None, parts))


def sentence(*parts: str | None) -> str:
    """The same, with a capital and a full stop."""
    text = join(*parts)
    return f"{text[0].upper()}{text[1:]}."
