"""Where methods disagree, why, and what the reviewer decides."""
