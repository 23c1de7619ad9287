"""Writing a report, and the folder of its pictures."""

import hashlib
from pathlib import Path
from urllib.parse import quote

from ...files import atomic_write
from ...text.as_markdown import as_markdown
from ...text.document import Document, Picture, Table
from .page import html_page


def save_html(document: Document, path: Path) -> None:
    _write(path, html_page(document).encode())


def save_markdown(document: Document, path: Path) -> None:
    from .pictures import block_png  # as in `page`, Matplotlib is imported only for pictures

    folder = path.with_name(f"{path.stem}_files")
    pictures: dict[str, bytes] = {}

    def link(block: Picture | Table) -> str:
        if not (content := block_png(block)):
            return ""
        pictures[name := _picture_name(content)] = content
        return f"{quote(folder.name)}/{name}"

    markdown, earlier = as_markdown(document, link), _earlier_pictures(path, folder)
    for name, content in pictures.items():
        _write(folder / name, content)
    _write(path, markdown.encode())
    # They would otherwise travel with an anonymized report, and show the names that it hides.
    for picture in earlier:
        if picture.name not in pictures:
            picture.unlink()


def _picture_name(content: bytes) -> str:
    """Named by its content, a picture can replace no other file."""
    return f"figure-{hashlib.blake2b(content, digest_size=6).hexdigest()}.png"


def _earlier_pictures(path: Path, folder: Path) -> list[Path]:
    """The unedited pictures of the report that this one replaces."""
    text = path.read_bytes() if path.is_file() else b""
    linked = (file for file in folder.glob("figure-*.png") if file.name.encode() in text)
    return [file for file in linked if file.name == _picture_name(file.read_bytes())]


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as scratch:
        scratch.write_bytes(content)
