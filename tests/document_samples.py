"""Writes sample documents and images. Runs in a sandbox of the template `reader`."""

import datetime
import re
import zipfile
from pathlib import Path

import docx
import openpyxl
from PIL import Image

# Two pages, the second blank. As in many Chinese PDFs, the font is named and not embedded.
PAPER = """%%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Count 2/Kids[3 0 R 4 0 R]/MediaBox[0 0 300 100]>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/Contents 5 0 R/Resources<</Font<</F 6 0 R>>>>>> endobj
4 0 obj <</Type/Page/Parent 2 0 R>> endobj
5 0 obj <</Length 70>> stream
BT /F 12 Tf 10 50 Td <%s> Tj ET
endstream endobj
6 0 obj <</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H/DescendantFonts[
<</Type/Font/Subtype/CIDFontType0/BaseFont/STSong-Light
/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 4>>>>]>> endobj
trailer <</Root 1 0 R>>
"""


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member].decode())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def workbooks():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "销售"
    sheet.append(["Sales, 2024"])
    sheet.append([])
    sheet.append(["North", datetime.date(2024, 2, 1), 0.1 + 0.2, "=C3*10"])
    sheet.append([None, datetime.datetime(2024, 2, 1, 13, 30), 0.125, "=SUM(C3:C4)"])
    sheet.append([True, datetime.timedelta(hours=26, minutes=5), 42, 'a "b"\nc'])
    sheet["C4"].number_format = "0.0%"
    sheet["C5"].number_format = "00000"
    sheet.merge_cells("A1:B1")
    sheet.merge_cells("A3:A4")
    book.create_sheet("Blank").sheet_state = "hidden"
    book.create_sheet("Far")["XFD100000"] = "corner"
    book.save("book.xlsx")

    def as_excel_saves(xml):
        xml = re.sub(r"(C3\*10</f>)<v ?/?>(</v>)?", r"\1<v>3</v>", xml)
        return re.sub(r'<dimension ref="[^"]*"', '<dimension ref="A1"', xml)

    rewrite("book.xlsx", "xl/worksheets/sheet1.xml", as_excel_saves)
    book = openpyxl.Workbook()
    for number in range(3000):
        book.active.append([number, f"item number {number}"])
    book.save("long.xlsx")
    Path("cut.xlsx").write_bytes(Path("long.xlsx").read_bytes()[:9000])


def documents():
    document = docx.Document()
    document.add_heading("Plan", 2)
    document.add_paragraph("Before ").add_run("INSERTED")
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(1, 0)).text = "both"
    table.cell(0, 1).text = "a|b"
    table.cell(1, 1).text = "你好"
    document.add_paragraph("After", style="List Bullet")
    document.sections[0].footer.paragraphs[0].text = "Confidential"
    document.save("plan.docx")
    tracked = "<w:del><w:r><w:delText>old</w:delText></w:r></w:del><w:ins><w:r><w:t>new</w:t></w:r>"
    run = "<w:r><w:t>INSERTED</w:t></w:r>"
    rewrite("plan.docx", "word/document.xml", lambda xml: xml.replace(run, f"{tracked}</w:ins>"))
    document.save("dense.docx")
    rewrite("dense.docx", "word/document.xml", lambda _: f"<a>{'<p/>' * 20_000_000}</a>")
    with zipfile.ZipFile("bomb.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(257 << 20))
    with zipfile.ZipFile("slides.pptx", "w") as archive:
        archive.writestr("ppt/presentation.xml", "")


def pdfs():
    Path("paper.pdf").write_text(PAPER % "Results 结果".encode("utf-16-be").hex())
    Image.new("RGB", (50, 50), "grey").save("scan.pdf")
    # Its check value fits no password, and so not the empty one that a reader tries.
    lock = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%s)/U(%s)>>" % (b"o" * 32, b"u" * 32)
    scan = Path("scan.pdf").read_bytes()
    Path("locked.pdf").write_bytes(scan.replace(b"/Root", lock + b"/ID[(a)(a)]/Root"))
    Path("cut.pdf").write_bytes(scan[:200])


def images():
    photo = Image.new("RGB", (4000, 2000), "blue")
    photo.paste("red", (0, 0, 2000, 2000))
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    photo.save("photo.jpg", exif=exif)
    small = photo.resize((40, 20))
    for suffix in ("png", "webp", "tiff"):
        small.save(f"turned.{suffix}", exif=exif)
    small.save("moving.gif", save_all=True, append_images=[small.rotate(180)])
    Image.new("I;16", (8, 8), 0x8080).save("deep.png")
    Image.new("1", (20000, 20000)).save("bomb.png")


for write in (workbooks, documents, pdfs, images):
    write()
