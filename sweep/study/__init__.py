"""The nouns of a study."""
