"""Guess the code page of text that is not Unicode.

A vote file has few words outside ASCII, often only its choices. That is too little for letter statistics
alone, so they only decide between pages in which the bytes make ordinary letters.
"""

import re

_WESTERN = "àáâãäåæçèéêëíîïñóôõöøùúûüßœÀÁÄÅÇÉÑÓÖØÜ€£°‘’“”–—…«»\xa0"
#: Page → what people write in it. Of equals, the first is taken.
_LATIN = {
    "cp1252": _WESTERN,
    "mac_roman": _WESTERN,
    "cp1250": "áäčďéěíňóôöőřšťúůüűýžąćęłńśźżăâîşţČŘŠŽŁŚŻ„“”–",
    "cp850": _WESTERN,
}
#: Page → the bytes of its everyday letters: small ones with perhaps a capital first, or common ideographs.
NOT_LATIN = {
    "cp1251": rb"(?<![\x80-\xff])[\xc0-\xdf]?[\xe0-\xff\xb8\xb3\xba\xbf]+",
    "gb18030": rb"(?:[\xa1\xa3\xb0-\xd7][\xa1-\xfe])+",
    "cp932": rb"(?:[\x81-\x83\x88-\x98][\x40-\xfc])+",
    "cp949": rb"(?:[\xb0-\xc8][\xa1-\xfe])+",
    "cp950": rb"(?:[\xa1\xa4-\xc6][\x40-\x7e\xa1-\xfe])+",
    "euc_jp": rb"(?:[\xa1\xa4\xa5\xb0-\xcf][\xa1-\xfe])+",
    "koi8_r": rb"(?<![\x80-\xff])[\xe0-\xff]?[\xc0-\xdf]+",
    "cp1253": rb"(?<![\x80-\xff])[\xc1-\xd9]?[\xdc-\xfe]+",
    "cp1255": rb"[\xe0-\xfa]+",
    "cp1256": rb"[\xc1-\xed]+",
}
_ASCII = bytes(range(128))


def guess(lines: list[bytes]) -> str:
    sample = b"".join(dict.fromkeys(lines))[: 256 * 1024]
    words = list(dict.fromkeys(re.findall(rb"[A-Za-z]?[\x80-\xff][\x40-\x7e\x80-\xff]*", sample)))
    # Latin text has an accent here and there; other scripts have whole words outside ASCII.
    foreign = [word for word in words if word[0] > 127 and _high(word) >= max(2, 0.7 * len(word))]
    if sum(map(_high, foreign)) > sum(map(_high, words)) / 2 and (page := _script(b" ".join(foreign), lines)):
        return page

    def fit(page: str) -> int:
        text = sample.decode(page, "replace")
        return -1 if "\ufffd" in text else sum(map(text.count, _LATIN[page]))

    return max(_LATIN, key=fit)


def _high(data: bytes) -> int:
    return len(data.translate(None, _ASCII))


def _script(words: bytes, lines: list[bytes]) -> str | None:
    from charset_normalizer import from_bytes

    whole = b"".join(lines)
    fits = {
        page: _high(b"".join(re.findall(letters, words)))
        for page, letters in NOT_LATIN.items()
        if "\ufffd" not in whole.decode(page, "replace")
    }
    pages = [page for page, fit in fits.items() if fit == max(fits.values()) > _high(words) / 2]
    if len(pages) < 2:
        return pages[0] if pages else None
    # Korean's letters are all within the commonest Chinese ones, but Chinese text soon leaves that range.
    if "cp949" in pages and _high(words) >= 8:
        return "cp949"
    best = from_bytes(words, cp_isolation=pages, preemptive_behaviour=False).best()
    return best.encoding if best and best.encoding in pages and best.coherence > 0 else pages[0]
