"""Information from samples against scikit-learn and ennemi: CPU time on one core, the best of a few runs.

    python -m benchmarks.information

Ours includes its standard error, which takes a second pass over the data. The peers give none.
"""

import time
from collections.abc import Callable
from functools import partial

import ennemi
import numpy as np
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

from sweep.analysis.information import Estimator, mutual_information


def timed(call: Callable[[], object], repeats: int = 3) -> tuple[float, float]:
    """Seconds and nats."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = call()
        seconds.append(time.process_time() - start)
    return min(seconds), np.asarray(result).item()


def ours(x: np.ndarray, y: np.ndarray, given: np.ndarray | None = None, method: str = "neighbours") -> float:
    return mutual_information(x, y, given, Estimator(method))["information"].item()


def race(rows: int) -> None:
    random = np.random.default_rng(0)
    x, y, z = np.cumsum(random.standard_normal((3, rows)), axis=0)
    bit = random.integers(2, size=rows)
    response = 2 * bit + x
    peer = partial(ennemi.estimate_mi, max_threads=1)
    cases = {
        "continuous": (
            0.346574,
            partial(ours, x, y),
            {"scikit-learn": partial(mutual_info_regression, x[:, None], y), "ennemi": partial(peer, y, x)},
        ),
        "discrete x": (
            0.336831,
            partial(ours, bit, response),
            {
                "scikit-learn": partial(mutual_info_classif, response[:, None], bit),
                "ennemi": partial(peer, response, bit, discrete_x=True),
            },
        ),
        "conditional": (0.143841, partial(ours, x, y, z), {"ennemi": partial(peer, y, x, cond=z)}),
    }
    for case, (truth, call, peers) in cases.items():
        seconds, nats = timed(call)
        results = {name: timed(each) for name, each in peers.items()}
        fastest = min(results, key=results.__getitem__)
        peer_seconds, peer_nats = results[fastest]
        print(
            f"{case:12}{rows:>10,}{truth:8.3f}{nats:8.3f}{seconds:9.3f}  {fastest:13}{peer_nats:6.3f}"
            f"{peer_seconds:9.3f}{peer_seconds / seconds:7.1f}"
        )


def main() -> None:
    print("                  rows   truth    nats  seconds  faster peer    nats  seconds  ratio")
    for rows in (1000, 10_000, 100_000):
        race(rows)
    for rows in (10_000, 100_000, 1_000_000):
        x, y = np.cumsum(np.random.default_rng(0).standard_normal((2, rows)), axis=0)
        seconds, nats = timed(partial(ours, x, y, method="kde"), repeats=2)
        print(f"{'kernel':12}{rows:>10,}{0.346574:8.3f}{nats:8.3f}{seconds:9.3f}")


if __name__ == "__main__":
    main()
