"""Model files to equations."""
