"""A few raters: how far they agree, and the meeting that settles the rest."""
