"""What follows a change of votes: count them, draw key images, run."""
