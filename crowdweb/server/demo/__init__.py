"""The demo project: simulated votes on drawn pictures."""
