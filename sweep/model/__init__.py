"""Model files to equations."""

from sweep.model.equations import Model
from sweep.model.formulas import parse_formula
from sweep.model.loading import load_model, model_from_text

__all__ = ["Model", "load_model", "model_from_text", "parse_formula"]
