"""A user's text, made safe to show."""


def printable(text: str, longest: int = 1000) -> str:
    """A user's text with no control character left to act on a terminal or break an SVG."""
    shown = "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text[:longest])
    return shown + "…" if len(text) > longest else shown
