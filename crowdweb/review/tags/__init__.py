"""The pages of a question of tags. Each takes the place of a synset's page of the same name."""
