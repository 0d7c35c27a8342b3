"""An import's votes: which synset and image set they go to, and storing them."""
