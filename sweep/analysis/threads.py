"""How many threads an analysis may use."""

from dask.system import cpu_count


def usable_cores() -> int:
    """Respects the process's affinity and its container's quota."""
    return int(cpu_count())
