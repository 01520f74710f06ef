"""Turns the document or image on stdin into what read_file shows.

hutchd sends this to a throwaway sandbox, with the name of a parser as its argument. The answer on
stdout is text; or, for an image, a line that describes it and then a PNG or a JPEG. A refusal is a
message on stderr, with the status REFUSED. Each parser imports its own library, as imports take
most of the time of a small file.
"""

import csv
import datetime
import io
import re
import resource
import subprocess
import sys
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

REFUSED = 3
MIB = 1 << 20
MEMORY_MAX = 900 * MIB
TEXT_MAX = 32 * MIB
UNPACKED_MAX = 256 * MIB
PIXELS_MAX = 64_000_000
SIDE_MAX = 1568  # models scale down what is larger
PNG_MAX = MIB
MERGES_LISTED = 50
MERGE = rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)"""

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
WORD_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "blip": "[picture]"}
WORD_UNSEEN = {"pPr", "del", "moveFrom", "Fallback"}
WORD_PARTS = ("header", "footer", "footnotes", "endnotes", "comments")


class Refusal(Exception):
    pass


def as_text(lines: Iterable[str]) -> bytes:
    text = bytearray()
    for line in lines:
        text += line.encode(errors="replace") + b"\n"
        if len(text) > TEXT_MAX:
            raise Refusal(f"it has more than {TEXT_MAX // MIB} MiB of text")
    return bytes(text)


def as_row(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().removesuffix("\r\n")


def encode_picture(picture: Any, is_photo: bool) -> bytes:
    from PIL import Image

    png, jpeg = io.BytesIO(), io.BytesIO()
    picture.info.clear()
    if not is_photo:
        picture.save(png, "PNG")
        if png.tell() <= PNG_MAX:
            return png.getvalue()
    paper = Image.new("RGB", picture.size, "white")
    paper.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    paper.save(jpeg, "JPEG", quality=90)
    return jpeg.getvalue()


def image(data: bytes) -> bytes:
    from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

    source: Image.Image
    too_large = f"it has more than {PIXELS_MAX // 10**6} million pixels; scale it down first"
    Image.MAX_IMAGE_PIXELS = 2 * PIXELS_MAX
    try:
        source = Image.open(io.BytesIO(data), formats="PNG JPEG GIF WEBP BMP TIFF ICO".split())
    except Image.DecompressionBombError:
        raise Refusal(too_large) from None
    except UnidentifiedImageError:
        raise Refusal("it starts like an image, but is damaged") from None
    width, height = source.size
    source.draft(None, (SIDE_MAX, SIDE_MAX))  # a JPEG is then decoded at a fraction of its size
    if source.width * source.height > PIXELS_MAX:
        raise Refusal(too_large)
    is_photo = source.format in ("JPEG", "MPO")
    has_frames = not is_photo and getattr(source, "is_animated", False)
    if source.format != "TIFF" and source.getexif().get(ExifTags.Base.Orientation, 1) > 4:
        width, height = height, width  # Pillow turns a TIFF by itself
    ImageOps.exif_transpose(source, in_place=True)
    if source.mode.startswith("I;16"):
        source = source.convert("I").point(lambda value: value / 257)
    picture = source.convert("RGBA" if source.has_transparency_data else "RGB")
    picture.thumbnail((SIDE_MAX, SIDE_MAX))
    note = f"An image of {width}x{height} pixels"
    if picture.size != (width, height):
        note += f", shown at {picture.width}x{picture.height}"
    if has_frames:
        note += "; this is the first of its frames"
    return f"{note}\n".encode() + encode_picture(picture, is_photo)


def pdf_lines(pages: list[str]) -> Iterator[str]:
    for number, page in enumerate(pages, 1):
        yield f"# Page {number} of {len(pages)}"
        yield page.rstrip().lstrip("\n") or "[This page has no text; it may be a scan.]"


def pdf(data: bytes) -> bytes:
    result = subprocess.run(["pdftotext", "-layout", "-", "-"], input=data, capture_output=True)
    if b"Incorrect password" in result.stderr:
        raise Refusal("it needs a password; have it saved without one")
    if result.returncode:
        raise ValueError(result.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    pages = result.stdout.decode(errors="replace").split("\f")[:-1]
    if not any(page.strip() for page in pages):
        raise Refusal(
            "it has no text, so it is probably a scan. `pdftoppm -png` turns its pages into "
            "images, which read_file can show"
        )
    return as_text(pdf_lines(pages))


def number_text(value: float, number_format: str) -> str:
    if "%" in re.sub(r'"[^"]*"|\\.', "", number_format):
        return f"{value * 100:.15g}%"
    text = str(value) if isinstance(value, int) else f"{value:.15g}"
    return text.zfill(len(number_format)) if set(number_format) == {"0"} else text


def value_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return number_text(value, cell.number_format)
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def cell_text(cell: Any, source: Any) -> str:
    """`source` is the same cell, with its formula in place of the value that was saved."""
    if source.data_type != "f":
        return value_text(cell)
    formula = getattr(source.value, "text", source.value)
    if cell.value is None and cell.data_type != "str":
        return f"[{formula}, not calculated]"
    return f"{value_text(cell)} [{formula}]".lstrip()


def sheet_rows(sheet: Any, formulas: Any) -> dict[int, dict[int, str]]:
    """The cells that are not empty, by row and column. `formulas` is None if it has none."""
    sheet.reset_dimensions()  # many programs record wrong ones
    if formulas:
        formulas.reset_dimensions()
    pairs = zip(sheet, formulas, strict=True) if formulas else ((row, row) for row in sheet)
    rows = {}
    size = 0
    for number, pair in enumerate(pairs, 1):
        texts = enumerate(map(cell_text, *pair), 1)
        if row := {column: text for column, text in texts if text}:
            rows[number] = row
            size += sum(map(len, row.values()))
        if size > TEXT_MAX:
            raise Refusal(f"it has more than {TEXT_MAX // MIB} MiB of text")
    return rows


def sheet_lines(rows: dict[int, dict[int, str]], merges: list[str]) -> Iterator[str]:
    from openpyxl.utils import get_column_letter, range_boundaries

    columns = sorted({column for row in rows.values() for column in row})
    last = max(rows)
    for left, top, right, bottom in map(range_boundaries, merges):
        if text := rows.get(top, {}).get(left):
            copies = {column: text for column in columns if left <= column <= right}
            for number in range(top, min(bottom, last) + 1):
                rows.get(number, {}).update(copies)
    if merges:
        more = " and more" if len(merges) > MERGES_LISTED else ""
        yield f"Merged, with the value repeated: {', '.join(merges[:MERGES_LISTED])}{more}"
    yield as_row(["row", *map(get_column_letter, columns)])
    for number, row in rows.items():
        yield as_row([number, *(row.get(column, "") for column in columns)])


def workbook_lines(data: bytes, archive: zipfile.ZipFile) -> Iterator[str]:
    from openpyxl import load_workbook

    sheets = load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
    sources = None
    for index, sheet in enumerate(sheets):
        hidden = "" if sheet.sheet_state == "visible" else " (hidden)"
        yield f"# Sheet {index + 1} of {len(sheets)}: {sheet.title}{hidden}"
        # openpyxl tells of merges only if it holds every cell in memory, merged ones included.
        xml = archive.read(sheet._worksheet_path)
        merges = sorted(found.decode() for found in re.findall(MERGE, xml))
        has_formulas = bool(re.search(rb"[<:]f[ >]", xml))
        del xml
        if has_formulas and not sources:
            sources = load_workbook(io.BytesIO(data), read_only=True).worksheets
        rows = sheet_rows(sheet, sources[index] if sources and has_formulas else None)
        yield from sheet_lines(rows, merges) if rows else ["[empty]"]


def name_of(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def property_of(element: Any, *path: str) -> str | None:
    found = element.find("/".join(WORD + name for name in path))
    return None if found is None else str(found.get(WORD + "val", ""))


def inline_text(element: Any) -> str:
    """With tracked changes accepted. python-docx's own leaves out insertions and text boxes."""
    name = name_of(element)
    if name == "t":
        return element.text or ""
    if name in ("footnoteReference", "endnoteReference"):
        return f"[{name.removesuffix('Reference')} {element.get(WORD + 'id')}]"
    if name in WORD_UNSEEN:
        return ""
    text = WORD_MARKS.get(name) or "".join(map(inline_text, element))
    return f"{text}\n" if name == "p" else text


def paragraph_text(paragraph: Any, styles: dict[str, str]) -> str:
    text = inline_text(paragraph).rstrip()
    style = styles.get(property_of(paragraph, "pPr", "pStyle") or "", "")
    if heading := re.fullmatch(r"Title|Heading (\d)", style):
        return text and f"{'#' * int(heading[1] or 1)} {text}"
    is_numbered = property_of(paragraph, "pPr", "numPr", "numId") not in (None, "0")
    is_item = is_numbered or style.startswith(("List Bullet", "List Number"))
    return f"- {text}" if text and is_item else text


def children(element: Any, *names: str) -> Iterator[Any]:
    """Also those that are wrapped, as in a content control."""
    for child in element:
        if name_of(child) in names:
            yield child
        elif name_of(child) not in WORD_UNSEEN:
            yield from children(child, *names)


def table_lines(table: Any) -> Iterator[str]:
    above: list[str] = []
    for row in children(table, "tr"):
        cells = [""] * int(property_of(row, "trPr", "gridBefore") or 0)
        for cell in children(row, "tc"):
            text = " ".join(inline_text(cell).split()).replace("|", "\\|")
            if property_of(cell, "tcPr", "vMerge") in ("", "continue") and len(above) > len(cells):
                text = above[len(cells)]
            cells += [text] * int(property_of(cell, "tcPr", "gridSpan") or 1)
        yield f"| {' | '.join(cells)} |"
        above = cells


def blocks(element: Any, styles: dict[str, str]) -> Iterator[str]:
    for child in children(element, "p", "tbl", "footnote", "endnote"):
        if name_of(child) == "tbl":
            yield "\n".join(table_lines(child))
        elif text := paragraph_text(child, styles):
            yield text if name_of(child) == "p" else f"{child.get(WORD + 'id')}: {text.strip()}"


def document_lines(data: bytes) -> Iterator[str]:
    import docx

    document = docx.Document(io.BytesIO(data))
    styles = {style.style_id: style.name or "" for style in document.styles}
    found = list(blocks(document.element.body, styles))
    for kind in WORD_PARTS:
        for link in document.part.rels.values():
            if link.reltype.endswith(f"/{kind}") and not link.is_external:
                texts = list(blocks(docx.oxml.parse_xml(link.target_part.blob), styles))
                found += [f"[{kind}]", *texts] if texts else []
    yield "\n\n".join(found) or "[This document has no text.]"


def office(data: bytes) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(data))
    # zipfile never gives more of a member than the size that is declared for it.
    if sum(member.file_size for member in archive.infolist()) > UNPACKED_MAX:
        raise Refusal(f"it unpacks to more than {UNPACKED_MAX // MIB} MiB; it may be a zip bomb")
    names = archive.namelist()
    if any(re.fullmatch(r"xl/workbook\d*\.xml", name) for name in names):
        return as_text(workbook_lines(data, archive))
    if any(re.fullmatch(r"word/document\d*\.xml", name) for name in names):
        return as_text(document_lines(data))
    raise Refusal("it is a zip archive, but no xlsx or docx; unpack it, or have it saved as a PDF")


def cause_of(error: Exception) -> str:
    if isinstance(error, Refusal):
        return str(error)
    # lxml reports a lack of memory as a mistake in the syntax.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    if isinstance(error, MemoryError) or peak > 0.9 * MEMORY_MAX:
        return f"it takes more than {MEMORY_MAX // MIB} MiB of memory to read"
    return f"it is damaged or cut short ({str(error)[:300] or type(error).__name__})"


def main() -> int:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_MAX, MEMORY_MAX))
    resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB))
    warnings.simplefilter("ignore")
    parser = {"image": image, "pdf": pdf, "office": office}[sys.argv[1]]
    try:
        sys.stdout.buffer.write(parser(sys.stdin.buffer.read()))
        return 0
    except Exception as error:
        sys.stderr.write(cause_of(error))
        return REFUSED


sys.exit(main())
