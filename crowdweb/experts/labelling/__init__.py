"""Key images and the screen on which an expert labels them."""
