"""The stepping loop and its parts. A class allocates variables when built, and its methods write code."""
