"""Writing a report, and the folder of its pictures."""

from pathlib import Path

from ...files import replacing
from .as_html import as_html
from .as_markdown import Markdown, picture_name
from .document import Document


def save_html(document: Document, path: Path) -> None:
    _write(path, as_html(document).encode())


def save_markdown(document: Document, path: Path) -> None:
    folder = path.with_name(f"{path.stem}_files")
    markdown, earlier = Markdown(document, folder.name), _earlier_pictures(path, folder)
    for name, content in markdown.pictures.items():
        _write(folder / name, content)
    _write(path, markdown.text.encode())
    # They would otherwise travel with an anonymized report, and show the names that it hides.
    for picture in earlier:
        if picture.name not in markdown.pictures:
            picture.unlink()


def _earlier_pictures(path: Path, folder: Path) -> list[Path]:
    """The unedited pictures of the report that this one replaces."""
    text = path.read_bytes() if path.is_file() else b""
    linked = (file for file in folder.glob("figure-*.png") if file.name.encode() in text)
    return [file for file in linked if file.name == picture_name(file.read_bytes())]


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
