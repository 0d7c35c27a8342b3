"""Tags and filters that every template has."""

import math

from django import template
from django.template.defaultfilters import pluralize
from django.utils.html import format_html

from crowdweb.core import glossary

register = template.Library()


@register.filter
def percent(share: float | None, decimals: int = 0) -> str:
    """0.697 → 70%. Never rounds up to a certainty that is not there."""
    if not isinstance(share, int | float) or math.isnan(share):
        return "–"
    text = f"{100 * share:.{decimals}f}"
    if share < 1 and float(text) == 100:
        return f">{100 - 10**-decimals:.{decimals}f}%"
    return f"{text}%"


@register.filter
def counted(number: int, noun: str) -> str:
    """1200|counted:"vote" → 1,200 votes."""
    return f"{number:,} {noun}{pluralize(number)}"


@register.filter
def meaning(word: str) -> str:
    return glossary.meaning(word)


@register.simple_tag
def term(word: str, text: str = "") -> str:
    """A word that says what it means when it is pressed or pointed at. With the text "?", a mark to set beside it."""
    if not (explained := glossary.meaning(word)):
        return text or word
    if text == "?":
        mark = '<button type="button" class="term mark" title="{}" aria-label="What {} means">?</button>'
        return format_html(mark, explained, word)
    return format_html('<button type="button" class="term" title="{}">{}</button>', explained, text or word)
