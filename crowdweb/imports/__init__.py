"""Files in: uploads become votes, and votes become snapshots."""
