"""Getting a study run."""

from sweep.lazy import exports

_MODULES = {
    "read_study": "cluster.study_file",
    "run": "cluster.runner",
    "resume": "cluster.runner",
    "submit": "cluster.runner",
    "estimate": "cluster.estimates",
    "export": "cluster.chosen",
    "report": "cluster.reports",
    "status": "cluster.progress",
    "verify": "cluster.verification",
    "jobs": "cluster.service",
    "cancel": "cluster.service",
    "connect": "cluster.connections",
    "RunError": "cluster.errors",
}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
