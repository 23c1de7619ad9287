"""Words, tables and documents, as a person reads them.

A result says what it has to say once, as a `document.Document`. `as_text`, `as_html` and `as_markdown` render
it, and `display.Displayable` shows it in a terminal and in a notebook. Only `ranking` imports pandas, and
nothing imports Matplotlib, so the command line starts quickly.
"""
