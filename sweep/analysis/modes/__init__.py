"""Modes of behaviour in time courses: between labelled classes, or found by clustering."""

from sweep.analysis.modes.clustering import find_modes
from sweep.analysis.modes.comparison import Discriminant, compare_classes, d_space
from sweep.analysis.modes.curves import Curves, has_experiments
from sweep.analysis.modes.signals import Classes

__all__ = ["Classes", "Curves", "Discriminant", "compare_classes", "d_space", "find_modes", "has_experiments"]
