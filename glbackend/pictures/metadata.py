"""What a picture's file says about the picture, carried from one of Pillow's formats to another.

The place where it was taken is left behind, since results are often made to be shared.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from PIL import Image, ImageFile
from PIL.ExifTags import IFD, Base
from PIL.PngImagePlugin import PngInfo

# Exif's other main tags describe how the old file stored its pixels.
_DESCRIPTIVE = {
    *(Base.Artist, Base.Copyright, Base.DateTime, Base.DocumentName, Base.HostComputer),
    *(Base.ImageDescription, Base.Make, Base.Model, Base.Rating, Base.RatingPercent, Base.Software),
    *(Base.XPAuthor, Base.XPComment, Base.XPKeywords, Base.XPSubject, Base.XPTitle),
}
# A maker's note may hold the place too, and points into the old file.
_LEFT_OUT = (Base.ExifImageWidth, Base.ExifImageHeight, Base.MakerNote)
_COLOUR_CHUNKS = (b"cHRM", b"cICP", b"gAMA", b"sRGB")
_XMP_NAMES = rb"tiff:Orientation|[\w-]+:(?i:GPS\w*|Latitude|Longitude)"
_XMP_LEFT_OUT = re.compile(  # as an attribute, or as an element
    rb"""\s(?:%b)=(?:"[^"]*"|'[^']*')|<(%b)>[^<]*</\1>""" % (_XMP_NAMES, _XMP_NAMES)
)
_XMP_KEY = "XML:com.adobe.xmp"


class Metadata(NamedTuple):
    tags: dict[int, Any] | None = None  # Exif's, with a dict for each directory within
    xmp: bytes = b""
    dpi: tuple[float, float] | None = None
    texts: tuple[tuple[str, str], ...] = ()  # PNG's
    comment: bytes = b""  # JPEG's and GIF's
    iptc: bytes = b""  # JPEG's segments, whole
    colour_chunks: tuple[tuple[bytes, bytes], ...] = ()  # of `colour_chunks_in`

    @classmethod
    def of(cls, image: ImageFile.ImageFile) -> Metadata:
        """For the picture once it is upright."""
        exif, info = image.getexif(), image.info
        tags: dict[int, Any] = {tag: _as_stored(exif[tag]) for tag in _DESCRIPTIVE if tag in exif}
        if found := exif.get_ifd(IFD.Exif):
            tags[IFD.Exif] = {k: _as_stored(v) for k, v in found.items() if k not in _LEFT_OUT}
        if IFD.Interop in tags.get(IFD.Exif, ()):  # it tells Adobe RGB from sRGB
            tags[IFD.Exif][IFD.Interop] = exif.get_ifd(IFD.Interop)
        # A "raw profile" is a second copy of the Exif or the XMP.
        texts = {k: v for k, v in getattr(image, "text", {}).items() if "Raw profile" not in k}
        xmp = texts.pop(_XMP_KEY, "").encode() or info.get("xmp")
        # Pillow makes up 1 for a TIFF that has none.
        dpi = info.get("dpi") if min(info.get("dpi", (0,))) > 1 else None
        iptc = (data for name, data in getattr(image, "applist", ()) if name == "APP13")
        return cls(
            tags,
            _XMP_LEFT_OUT.sub(b"", xmp) if isinstance(xmp, bytes) else b"",
            dpi and (float(dpi[0]), float(dpi[1])),
            tuple(texts.items()),
            b"" if image.format == "PNG" else info.get("comment") or b"",
            b"".join(b"\xff\xed" + struct.pack(">H", len(data) + 2) + data for data in iptc),
        )

    def options(self, kind: str) -> dict[str, Any]:
        """For `Image.save`, which ignores those that the format has no place for."""
        options: dict[str, Any] = {"dpi": self.dpi, "xmp": self.xmp, "comment": self.comment}
        if kind == "TIFF":
            options["tiffinfo"] = dict(self.tags or {})
            options["tiffinfo"] |= {Base.XMLPacket: self.xmp} if self.xmp else {}
        elif self.tags:
            (exif := Image.Exif()).update(self.tags)
            options["exif"] = exif.tobytes()
        if kind == "JPEG":
            options["extra"] = self.iptc
        if kind == "PNG":
            options["pnginfo"] = chunks = PngInfo()
            for name, data in self.colour_chunks:
                chunks.add(name, data)
            for key, text in self.texts:
                chunks.add_text(key, text)
            if self.xmp:
                chunks.add_itxt(_XMP_KEY, self.xmp.decode(errors="replace"))
        return {name: value for name, value in options.items() if value}


def _as_stored(value: Any) -> Any:
    """Pillow reads text as Latin-1 and writes it as ASCII, which would spoil a name or a ©."""
    return value.encode("latin-1") if isinstance(value, str) and not value.isascii() else value


def colour_chunks_in(png: bytes) -> Iterator[tuple[bytes, bytes]]:
    """What a PNG may have in place of a profile. Pillow does not hand them all over."""
    start = 8  # past the signature
    while (name := png[start + 4 : start + 8]) not in (b"IDAT", b""):
        end = start + 8 + int.from_bytes(png[start : start + 4], "big")
        if name in _COLOUR_CHUNKS:
            yield name, png[start + 8 : end]
        start = end + 4  # past the checksum
