"""Running an installation: serve, demo, health, backup."""
