"""Bytes to clean text, whatever the encoding and the line ends."""

import codecs
import io
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

from aggregation.errors import InputError
from aggregation.readers import code_pages
from aggregation.readers.containers import Source
from aggregation.readers.contract import NotVotes

_BLOCK = 128 * 1024
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_OTHER_FILES = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as xlsx or CSV",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP": "a picture, not a table",
    rb"%PDF-": "a PDF file, not a table",
    rb"PAR1\x15": "a Parquet file. Save it as CSV",
    rb"BZh[1-9]1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar": "an archive other than ZIP or gzip",
    rb"(\xef\xbb\xbf)?\s*<(?i:\?xml|!doctype|html)": "a web page or XML, not a table",
}
_CONTROL = re.compile("[\x01-\x08\x0e-\x19]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Text:
    """A file's text in blocks: composed (NFC), with "\\n" for every line end, and no NUL or byte-order mark."""

    def __init__(self, source: Source, encoding: str | None, notes: list[str]) -> None:
        self.source = source
        self.notes = notes
        #: The share of the file that the latest pass has read.
        self.progress = 0.0
        head = source.head(4096)
        for pattern, what in _OTHER_FILES.items():
            if re.match(pattern, head, re.DOTALL):
                raise NotVotes(f"{source.name}: This is {what}.")
        marked = next((name for mark, name in _MARKS if head.startswith(mark)), None)
        self._encoding = marked or encoding or _unmarked_wide(head)
        self._legacy: str | None = None
        start = head.decode(self._encoding or "latin-1", "ignore")
        if len(_CONTROL.findall(start)) > 2 + len(start) // 50:
            raise NotVotes(f"{source.name}: This is not text, xlsx, gzip or ZIP.")

    def head(self) -> str:
        return "".join(islice(self.blocks(), 2))

    def blocks(self) -> Iterator[str]:
        """Blocks end with a line, unless the line is longer than a block."""
        held = ""
        for block in self._decoded():
            text = held + block
            # A final "\r" may be half of a line end.
            cut = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1 or len(text) - 1
            held = text[cut:]
            if cut > 0:
                yield _clean(text[:cut])
        if held:
            yield _clean(held)

    def _decoded(self) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self._encoding)() if self._encoding else None
        done = 0
        held = b""
        with self.source.open() as stream:
            while True:
                block = stream.read(_BLOCK)
                done += len(block)
                self.progress = done / max(1, done, self.source.size)
                try:
                    if decoder:
                        text = _SURROGATE.sub("\ufffd", decoder.decode(block, final=not block))
                    else:
                        data = held + block
                        cut = _boundary(data) if block else len(data)
                        text, held = self._decode(data[:cut]), data[cut:]
                except UnicodeError as error:
                    raise InputError(
                        f"{self.source.name}: The text is not valid {self._encoding or self._legacy} before "
                        f"byte {done:,}. The file is damaged, or needs its encoding named with --encoding."
                    ) from error
                yield text
                if not block:
                    return

    def _decode(self, data: bytes) -> str:
        if self._legacy not in code_pages.NOT_LATIN and (text := _try(data, "utf-8")) is not None:
            return text
        lines = data.splitlines(keepends=True)
        if not self._legacy:
            self._legacy = code_pages.guess([line for line in lines if _try(line, "utf-8") is None])
            self.notes.append(
                f"The text is not UTF-8 and was read as {self._legacy}. If letters look wrong, set the encoding."
            )
        if self._legacy in code_pages.NOT_LATIN and (text := _try(data, self._legacy)) is not None:
            return text
        # Line by line, because files that were pasted together can differ.
        return "".join(_try(line, "utf-8") or line.decode(self._legacy) for line in lines)


def _try(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeError:
        return None


def _boundary(data: bytes) -> int:
    """A place that is inside no character: none of the guessed encodings uses these bytes within one."""
    if cut := max(map(data.rfind, (b"\n", b"\r"))) + 1 or max(map(data.rfind, (b",", b" ", b'"'))) + 1:
        return cut
    start = len(data) - 1
    while start > max(0, len(data) - 4) and data[start] & 0xC0 == 0x80:
        start -= 1
    return start


def _unmarked_wide(head: bytes) -> str | None:
    """UTF-16 and UTF-32 with no mark give themselves away by the zeros around ASCII letters."""
    start = head[:64]
    zeros = tuple(start[i::4].count(0) > len(start) / 8 for i in range(4))
    patterns: dict[tuple[int, ...], str] = {
        (0, 1, 0, 1): "utf-16-le",
        (1, 0, 1, 0): "utf-16-be",
        (0, 1, 1, 1): "utf-32-le",
        (1, 1, 1, 0): "utf-32-be",
    }
    return patterns.get(zeros)


def _clean(text: str) -> str:
    # Looking first is several times quicker than replacing nothing.
    if "\r" in text:
        text = io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
    if "\0" in text or "\x1a" in text:
        text = text.replace("\0", "").replace("\x1a", "")
    return text if text.isascii() else unicodedata.normalize("NFC", text.replace("\ufeff", ""))


def clean_cell(text: str) -> str:
    """The same cleaning for text that came out of JSON or a workbook."""
    return _clean(text if text.isascii() else _SURROGATE.sub("\ufffd", text))
