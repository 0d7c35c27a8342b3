"""What an import brings beside votes and pictures: labels, definitions, metadata and features."""
