"""Text that UTF-8 cannot carry, such as a file name that could not be decoded."""


def valid_utf8(text: str) -> str:
    """With a question mark for each lone surrogate, which JSON, Arrow and RE2 all refuse."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def is_plain_text(text: str) -> bool:
    """Whether the operating system can take it as a path or a command."""
    return "\0" not in text and valid_utf8(text) == text
