"""Equations to vector code, and that code to results."""

from sweep.engine.outcome import Outcome, Status
from sweep.engine.simulator import NUMERICS_VERSION, Simulator

__all__ = ["NUMERICS_VERSION", "Outcome", "Simulator", "Status"]
