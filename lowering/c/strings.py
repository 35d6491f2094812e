"""Text in C."""

from string import ascii_letters, digits

_PLAIN = frozenset((ascii_letters + digits + " !#$%&'()+,-./:;<=>@[]^_{|}~").encode())


def c_string(text: str) -> str:
    """A string literal. With no `*` or `?` left bare, it is safe in a comment too."""
    raw = text.encode(errors="backslashreplace")
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in raw) + '"'
