"""The audit of a whole release: one error rate, from blind judgements on a random sample of its labels."""
