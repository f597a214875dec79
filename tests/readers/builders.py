"""Small PDF and Office files, made to order."""

import io
import re
import zipfile

from pypdf import PdfWriter
from pypdf.generic import (
    ArrayObject,
    DecodedStreamObject,
    DictionaryObject,
    NameObject,
    NumberObject,
)

PICTURE = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"


class Pdf:
    """Draws glyphs from left to right, each half an em wide. A glyph may stand for any text."""

    def __init__(self):
        self.codes, self.fonts = {}, {}

    def text(self, glyphs, x=50, y=700, size=10, matrix="1 0 0 1", font="Test"):
        codes = bytes(self.codes.setdefault(glyph, len(self.codes) + 1) for glyph in glyphs)
        key = self.fonts.setdefault(font, f"F{len(self.fonts) or ''}")
        return f"BT /{key} {size} Tf {matrix} {x} {y} Tm <{codes.hex()}> Tj ET\n"

    def save(self, *pages, password=None, fields=(), info=None):
        """A glyph given as a number is left out of the font's table."""
        named = {glyph: code for glyph, code in self.codes.items() if isinstance(glyph, str)}
        pairs = (f"<{code:02x}> <{text.encode('utf-16-be').hex()}>" for text, code in named.items())
        table = "1 begincodespacerange <00> <ff> endcodespacerange\n"
        table += f"{len(named)} beginbfchar {' '.join(pairs)} endbfchar"
        writer = PdfWriter()
        fonts = {
            key: _dictionary(
                Type=NameObject("/Font"),
                Subtype=NameObject("/TrueType"),
                BaseFont=NameObject(f"/{name}"),
                FirstChar=NumberObject(0),
                Widths=ArrayObject([NumberObject(500)] * 256),
                ToUnicode=writer._add_object(_stream(table)),
            )
            for name, key in self.fonts.items()
        }
        for name in self.fonts.keys() - {"Test"}:  # with this, a renderer would draw its letters
            described = _dictionary(FontName=NameObject(f"/{name}"))
            fonts[self.fonts[name]][NameObject("/FontDescriptor")] = described
        for content in pages:
            page = writer.add_blank_page(600, 800)
            page[NameObject("/Resources")] = _dictionary(Font=_dictionary(**fonts))
            page.replace_contents(_stream(content))
        for field in fields:
            writer.add_annotation(0, {"/Type": "/Annot", "/Subtype": "/Widget", **field})
        writer.add_metadata(info or {})
        if password is not None:
            writer.encrypt(password, "owner", algorithm="AES-256")
        data = io.BytesIO()
        writer.write(data)
        return data.getvalue()


def _dictionary(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


def _stream(text):
    stream = DecodedStreamObject()
    stream.set_data(text.encode())
    return stream


def paragraph(text, style="Normal"):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'


def table(*rows):
    cells = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"


NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    ' xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
    ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
    ' xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"'
    ' xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"'
    ' xmlns:w14="http://schemas.microsoft.com/office/word/2010/wordml"'
)


def run(text, settings=""):
    return f"<w:r><w:rPr>{settings}</w:rPr><w:t>{text}</w:t></w:r>"


def docx(body, linked=(), **parts):
    """`parts` are the contents of styles, footnotes and so on. `linked` are whole parts, by id."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in {"document": f"<w:body>{body}</w:body>", **parts}.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {NAMESPACES}>{xml}</w:{name}>")
        for key in linked:
            archive.writestr(f"word/parts/{key}.xml", linked[key])
        links = "".join(f'<Relationship Id="{key}" Target="parts/{key}.xml"/>' for key in linked)
        archive.writestr("word/_rels/document.xml.rels", f"<Relationships>{links}</Relationships>")
    return data.getvalue()


def saved(document):
    """The bytes of a workbook or a deck."""
    data = io.BytesIO()
    document.save(data)
    return data.getvalue()


def edited(data, name, old, new):
    """An Office file with a change in one of its parts."""
    result = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(data)) as source,
        zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        assert old.encode() in source.read(name)
        for part in source.namelist():
            xml = source.read(part)
            archive.writestr(part, xml.replace(old.encode(), new.encode()) if part == name else xml)
    return result.getvalue()


def strict(data):
    """An Office file with the namespaces of Strict Open XML."""
    usual = rb"http://schemas.openxmlformats.org/(officeDocument|\w+ml)/2006/"
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(result, "w") as archive:
        for part in source.namelist():
            xml = re.sub(usual, rb"http://purl.oclc.org/ooxml/\1/", source.read(part))
            archive.writestr(part, xml)
    return result.getvalue()
