"""Where votes came from, so that results can go back in the same form."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Origin(NamedTuple):
    synset: str = ""
    #: "pandas" or "polars", for votes from a data frame.
    library: str = ""
    #: Those of "image", "worker" and "label" whose column held integers.
    integers: frozenset[str] = frozenset()

    def typed(self, role: str, texts: Sequence[str]) -> list[Any]:
        """Keys or labels as the frame had them. They stay text if one that came from elsewhere is no integer."""
        if role in self.integers:
            try:
                numbers = [int(text) if text else None for text in texts]
            except ValueError:
                return list(texts)
            if all(not text or text == str(number) for text, number in zip(texts, numbers, strict=True)):
                return numbers
        return list(texts)
