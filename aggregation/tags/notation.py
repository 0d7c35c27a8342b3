"""An answer as text: the ticked tags between bars, and after `SHOWN` the tags on offer, if those are known."""

import re
from collections.abc import Iterable

from aggregation.choices import fold

#: The answer that ticks no tag.
NONE = "none"
SHOWN = "\x1e"
_MEANS_NONE = re.compile(r"\(?(none( of (these|them|the above))?( appl(y|ies))?|nothing)\)?\.?")
_PART = re.compile(r"(?:\\[\\|]|[^|])+")
_ESCAPED = re.compile(r"\\([\\|])")


def means_none(word: str) -> bool:
    return bool(_MEANS_NONE.fullmatch(fold(word).replace("_", " ").replace("-", " ")))


def spell(ticked: Iterable[str], shown: str = "") -> str:
    """The same tags have the same text in any order. `shown` is a text from here too."""
    text = "|".join(tag.replace("\\", "\\\\").replace("|", "\\|") for tag in sorted(ticked, key=fold))
    return (text or NONE) + (shown and SHOWN + shown)


def split(text: str) -> list[str]:
    """What stands between the bars."""
    return [_ESCAPED.sub(r"\1", part) for part in _PART.findall(text)] if "\\" in text else text.split("|")


def ticked_in(answer: str) -> list[str]:
    text = answer.partition(SHOWN)[0]
    return [] if text == NONE else split(text)
