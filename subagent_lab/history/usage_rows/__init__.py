"""A user's own usage rows, from a frame or a CSV file."""

from .build import from_csv, from_frame

__all__ = ["from_csv", "from_frame"]
