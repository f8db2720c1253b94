"""How many threads an analysis may use."""


def usable_cores() -> int:
    """Respects the process's affinity and its container's quota."""
    from dask.system import cpu_count

    return int(cpu_count())
