"""Tags and filters that every template has."""

import math

from django import template
from django.template.defaultfilters import pluralize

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
