"""Votes, their sources, and the rules that say which count."""
