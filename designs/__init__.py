"""Choosing experiments."""

from sweep.lazy import exports

_MODULES = {
    "Information": "designs.information.table",
    "InformationJob": "designs.information.job",
    "plot_ranking": "sweep.plots.rankings",
    "score_cube": "designs.information.stored",
    "Search": "designs.search_table",
    "SearchJob": "designs.search",
    "Stimulus": "designs.stimuli",
    "plot_protocols": "designs.plots",
}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
