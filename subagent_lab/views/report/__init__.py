"""A history, a run or an experiment as a document to mail.

history, experiment (what is said) -> document (as plain data) -> as_html, as_markdown -> saving.
"""

from .reporting import report

__all__ = ["report"]
