"""The stepping loop and its parts. Each class here allocates variables when built, and its methods write code."""
