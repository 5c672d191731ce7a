"""Writes small EPUBs."""

import zipfile

CONTAINER = """<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">
<rootfiles><rootfile full-path="OPS/book.opf"/></rootfiles></container>"""


def write_epub(path, pages, contents="", more=None):
    """`pages` gives each file's body, in reading order. `contents` is the inside of a nav's list, or of a navMap."""
    table = "toc.ncx" if "navPoint" in contents else "nav.xhtml"
    items = [
        f'<item id="p{n}" href="{x.replace(" ", "%20")}" media-type="application/xhtml+xml"/>'
        for n, x in enumerate(pages)
    ]
    kind = 'media-type="application/x-dtbncx+xml"' if table == "toc.ncx" else 'properties="nav"'
    manifest = "".join(reversed(items)) + f'<item id="toc" href="{table}" {kind}/>' * bool(contents)
    spine = "".join(f'<itemref idref="p{n}"/>' for n in range(len(pages)))
    files = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": CONTAINER,
        "OPS/book.opf": f'<package xmlns="http://www.idpf.org/2007/opf"><manifest>{manifest}</manifest><spine>{spine}</spine></package>',
        "OPS/toc.ncx": f"<ncx><navMap>{contents}</navMap></ncx>",
        "OPS/nav.xhtml": f'<html><body><nav epub:type="toc"><ol>{contents}</ol></nav></body></html>',
        **{
            f"OPS/{name}": f'<?xml version="1.0"?><html><head><title/></head><body>{body}</body></html>'
            for name, body in pages.items()
        },
        **(more or {}),
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in sorted(files):
            if files[name] is not None:
                archive.writestr(name, files[name])
    return path
