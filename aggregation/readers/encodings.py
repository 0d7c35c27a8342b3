"""Bytes to clean text, whatever the encoding and the line ends."""

import codecs
import io
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from itertools import filterfalse, islice

import chardet

from aggregation.errors import InputError
from aggregation.readers.containers import Source
from aggregation.readers.contract import NotVotes

_BLOCK = 128 * 1024
_SURROGATE = re.compile("[\ud800-\udfff]")


class Text:
    """A file's text in blocks: composed (NFC), with "\\n" for every line end, and no NUL or byte-order mark."""

    def __init__(self, source: Source, encoding: str | None = None) -> None:
        self.source = source
        #: The share of the file that the latest pass has read.
        self.progress = 0.0
        sample = b"" if encoding else _sample(source)
        # These two would be found in plain ASCII such as "+AGE-".
        found = (
            encoding
            or chardet.detect(sample, prefer_superset=True, exclude_encodings=["utf-7", "hz"])["encoding"]
        )
        self._refusal = InputError if found else NotVotes
        is_ascii = not encoding and found == "Windows-1252" and sample.isascii()
        self.encoding = codecs.lookup("utf-8" if is_ascii or not found else found).name
        if len("é".encode(self.encoding, "ignore")) == 1 and re.search(
            rb"\xc3[\xa0-\xbf]|\xef\xbb\xbf", sample
        ):
            raise InputError(
                f"{source.name}: Part of the text is UTF-8 and part is not. Save the parts separately."
            )

    def head(self) -> str:
        return "".join(islice(self.blocks(), 2))

    def blocks(self) -> Iterator[str]:
        """Blocks end with a line, unless the line is longer than a block."""
        with self.source.open() as stream, io.TextIOWrapper(stream, self.encoding) as text:
            try:
                while block := text.read(_BLOCK) + text.readline(_BLOCK):
                    self.progress = min(1.0, stream.tell() / max(1, self.source.size))
                    yield clean_cell(block)
            except UnicodeError as error:
                raise self._refusal(
                    f"{self.source.name}: The text is not valid {self.encoding} before byte {stream.tell():,}. "
                    "The file is damaged or no text, or needs its encoding named."
                ) from error


def _sample(source: Source) -> bytes:
    """The file's start, and its first parts that are not ASCII: the first accent may come late."""
    with source.open() as stream:
        parts = iter(partial(stream.read, 2048), b"")
        return b"".join([next(parts, b""), *islice(filterfalse(bytes.isascii, parts), 90)])


def clean_cell(text: str) -> str:
    # Looking first is several times quicker than replacing nothing.
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text or "\x1a" in text:
        text = text.replace("\0", "").replace("\x1a", "")
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", text.replace("\ufeff", "")))
