"""Bytes to clean text, whatever the encoding and the line ends."""

import codecs
import io
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from itertools import filterfalse, islice

from aggregation.errors import InputError
from aggregation.readers.containers import Source
from aggregation.readers.contract import ROW_SIZE, NotVotes

_BLOCK = 128 * 1024
_PLAIN = re.compile(rb"[\t\n\r -~]*")
#: A small letter with an accent, or a byte-order mark.
_UTF_8 = re.compile(rb"\xc3[\xa0-\xbf]|\xef\xbb\xbf")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Text:
    """A file's text in blocks: composed (NFC), with "\\n" for every line end, and no NUL or byte-order mark."""

    def __init__(self, source: Source, encoding: str | None = None) -> None:
        self.source = source
        #: The share of the file that the latest pass has read.
        self.progress = 0.0
        sample = b"" if encoding else _sample(source)
        found = encoding or _detected(sample)
        self._refusal = InputError if found else NotVotes
        self.encoding = codecs.lookup(found or "utf-8").name
        is_western = len("é".encode(self.encoding, "ignore")) == 1
        if is_western and _UTF_8.search(sample) and (problem := _mixed(source)):
            raise InputError(problem)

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
                if self.encoding.startswith("utf-8") and (problem := _mixed(self.source)):
                    raise self._refusal(problem) from error
                raise self._refusal(
                    f"{self.source.name}: The text is not valid {self.encoding} before byte {stream.tell():,}. "
                    "The file is damaged or no text, or needs its encoding named."
                ) from error


def _sample(source: Source) -> bytes:
    """The file's start, and its first parts that are not ASCII: the first accent may come late."""
    with source.open() as stream:
        parts = iter(partial(stream.read, 2048), b"")
        return b"".join([next(parts, b""), *islice(filterfalse(bytes.isascii, parts), 90)])


def _detected(sample: bytes) -> str | None:
    if _PLAIN.fullmatch(sample):  # Loading chardet takes as long as reading 100,000 votes.
        return "utf-8"
    import chardet

    # These two would be found in ASCII such as "+AGE-".
    found = chardet.detect(sample, prefer_superset=True, exclude_encodings=["utf-7", "hz"])["encoding"]
    return "utf-8" if found == "Windows-1252" and sample.isascii() else found


def _mixed(source: Source) -> str:
    """What to say of a file that has lines in UTF-8 and lines that are not, or else ""."""
    valid = invalid = 0
    with source.open() as stream, io.TextIOWrapper(stream, "utf-8", "surrogateescape") as text:
        for number, line in enumerate(iter(partial(text.readline, ROW_SIZE), ""), 1):
            if is_invalid := _SURROGATE.search(line):
                invalid = invalid or number
            if not line.isascii() and (not is_invalid or re.search("[à-ÿ\ufeff]", line)):
                valid = valid or number
            if valid and invalid:
                return (
                    f"{source.name}: Part of the text is UTF-8 (line {valid}) and part is not (line {invalid}). "
                    "If files were pasted together, import them separately, or save each as UTF-8 first."
                )
    return ""


def clean_cell(text: str) -> str:
    # Looking first is several times quicker than replacing nothing.
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text or "\x1a" in text:
        text = text.replace("\0", "").replace("\x1a", "")
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", text.replace("\ufeff", "")))
