"""Where the names of release 0.1.0 are now."""

MOVED = {  # a module of that release: the modules that hold the names which have left it
    "agent.rag.splitting": "readers.splitting",
    "hafiz.readers.base": "readers.base",
    "hafiz.readers.formats": "readers.formats",
    "hafiz.readers.markup": "readers.markup",
    "hafiz.readers.pdf": "readers.pdf",
    "hafiz.readers.pdf.bidi": "readers.pdf.bidi",
    "hafiz.readers.pdf.glyphs": "readers.pdf.glyphs",
    "hafiz.readers.pdf.layout": "readers.pdf.layout",
    "hafiz.readers.pdf.lines": "readers.pdf.lines",
    "hafiz.readers.text": "readers.text",
}

RENAMED: dict[str, str] = {}
