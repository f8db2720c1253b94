"""Questions put to a cube of any size: filter, select, reduce and write."""

from sweep.analysis.query.hits import Hits, query
from sweep.analysis.query.subcube import derive

__all__ = ["Hits", "derive", "query"]
