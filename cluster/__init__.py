"""Getting a study run."""
