"""Files as Markdown, for uploads and attachments. Start at formats.py, which lists the readers."""
