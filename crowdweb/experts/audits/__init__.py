"""The audit: blind judgements on one random sample give the error rate, and the comparison with majority vote."""
