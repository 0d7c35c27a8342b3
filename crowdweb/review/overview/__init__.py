"""The home, project and synset pages, which say what to do next."""
