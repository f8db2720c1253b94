"""Equations to vector code, and the integrator that runs it."""
