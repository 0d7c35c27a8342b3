"""What experts are asked and what they say: key images and the audit."""
