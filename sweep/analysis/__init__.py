"""Cubes and tables to answers."""
