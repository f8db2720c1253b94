import numpy as np
import pytest

from sweep.analysis.modes import Discriminant, d_space
from sweep.analysis.modes.dictionaries import expand
from sweep.analysis.modes.discriminant import best_basis, fit_basis
from sweep.analysis.modes.separation import centroids, separation, tightness
from sweep.errors import InputError

QUICK = Discriminant(permutations=19)


def test_two_haar_signals_exactly():
    expansion = expand(np.array([[4.0, 3, 2, 0], [4, -3, 2, 1]]), "haar", 2)
    basis = fit_basis(expansion, np.array([0, 1]))
    assert list(basis.levels) == [1] * 4
    assert basis.scores.sum() == pytest.approx(6.472488, abs=5e-7)
    assert list(basis.positions[:2]) == [0, 2]  # the first of the low band, and of the high
    assert basis.scores[:2] == pytest.approx([3.251129, 3.084118], abs=5e-7)
    expected = [[4.949747, 0.707107], [0.707107, 4.949747]]
    assert basis.project(expansion, 2) == pytest.approx(np.array(expected), abs=5e-7)


@pytest.mark.parametrize("dictionary", ["haar", "db4", "coif2", "cosine"])
@pytest.mark.parametrize(("length", "depth"), [(64, 4), (48, 4), (16, 4)])
def test_any_mixture_of_levels_is_orthonormal(dictionary, length, depth):
    scores = np.random.default_rng(length).random((depth + 1, length)) ** 4
    basis = best_basis(scores)
    vectors = basis.project(expand(np.eye(length), dictionary, depth), length)
    assert len(set(basis.levels)) > 1
    assert vectors.T @ vectors == pytest.approx(np.eye(length), abs=1e-13)


def test_energy_is_blind_to_sign_and_amplitude_and_means_are_not():
    signal = np.random.default_rng(0).standard_normal(16)
    expansion, labels = expand(np.array([signal, -2 * signal]), "haar", 3), np.array([0, 1])
    assert fit_basis(expansion, labels).scores == pytest.approx(0, abs=1e-20)
    assert fit_basis(expansion, labels, "means").scores[0] > 1


def test_tightness_and_separation():
    points, labels = np.array([[0.0, 0], [2, 0], [4, 0], [8, 0]]), np.array([0, 0, 1, 1])
    assert list(tightness(points, labels, 0 * labels)) == [1, 2]
    assert separation(points, labels, 0 * labels) == pytest.approx(3.162278, abs=5e-7)


@pytest.mark.parametrize(("score", "on_the_training_data"), [("energy", 0.65), ("means", 0.87)])
def test_pure_noise_looks_separated_and_is_reported_not_to_be(score, on_the_training_data):
    labels, runs = np.repeat([0, 1], 10), 30
    discriminant = Discriminant(depth=7, score=score, permutations=19)
    results = [
        d_space(noise, labels, None, discriminant)
        for noise in np.random.default_rng(0).normal(size=(runs, 20, 128))
    ]
    fitted = [
        np.mean(
            np.linalg.norm(points[:, None] - centroids(points, labels, 0 * labels)[0], axis=2).argmin(axis=1)
            == labels
        )
        for points in (result["points"].values for result in results)
    ]
    held_out = [result["accuracy"].item() for result in results]
    assert np.mean(fitted) == pytest.approx(
        on_the_training_data, abs=4 * np.std(fitted) / np.sqrt(runs) + 0.005
    )
    assert np.mean(held_out) == pytest.approx(0.5, abs=4 * np.std(held_out) / np.sqrt(runs))
    assert sum(result["separated"].item() for result in results) <= 4  # 1.5 are expected at the 5% level


def test_copies_of_one_unit_do_not_vouch_for_each_other():
    random = np.random.default_rng(0)
    units = np.repeat(np.arange(8), 10)
    signals = random.normal(size=(8, 32))[units] + random.normal(0, 0.01, (80, 32))
    assert d_space(signals, units % 2, None, QUICK)["separated"]
    assert not d_space(signals, units % 2, units, QUICK)["separated"]


def waveforms(random, count):
    triangles = {c: np.maximum(6 - np.abs(np.arange(1, 33) - c), 0) for c in (7, 11, 15)}
    shares = random.random((3, count, 1))
    pairs = ((7, 15), (7, 11), (15, 11))
    return np.vstack(
        [u * triangles[a] + (1 - u) * triangles[b] for u, (a, b) in zip(shares, pairs, strict=True)]
    )


def cylinders_bells_funnels(random, count):
    time = np.arange(1, 129)
    start = random.integers(16, 33, (3, count, 1))
    stop = start + random.integers(32, 97, (3, count, 1))
    ramp = (time - start) / (stop - start)
    shapes = np.array([np.ones_like(ramp[0]), ramp[1], 1 - ramp[2]])
    return np.vstack(shapes * (time >= start) * (time <= stop) * random.normal(6, 1, (3, count, 1)))


def linear_discriminant_error(training, labels, test, truth):
    means = centroids(training, labels, 0 * labels)[0]
    residuals = training - means[labels]
    weights = np.linalg.solve(residuals.T @ residuals, means.T)
    return np.mean((test @ weights - np.diag(means @ weights) / 2).argmax(axis=1) != truth)


@pytest.mark.parametrize(
    ("draw", "wavelet", "depth", "vectors", "raw", "accepted"),
    [(waveforms, "coif1", 5, 5, 0.218, 0.19), (cylinders_bells_funnels, "coif2", 7, 10, 0.119, 0.115)],
)
def test_saito_and_coifmans_benchmarks(draw, wavelet, depth, vectors, raw, accepted):
    random, errors = np.random.default_rng(0), []
    labels, truth = np.repeat([0, 1, 2], 100), np.repeat([0, 1, 2], 1000)
    for _ in range(20):
        training, test = (random.normal(draw(random, count)) for count in (100, 1000))
        expansions = [expand(signals, wavelet, depth) for signals in (training, test)]
        basis = fit_basis(expansions[0], labels)
        reduced = [basis.project(expansion, vectors) for expansion in expansions]
        errors.append(
            [linear_discriminant_error(a, labels, b, truth) for a, b in ((training, test), reduced)]
        )
    on_samples, on_the_basis = np.mean(errors, axis=0)
    assert on_samples == pytest.approx(raw, abs=0.012)
    assert on_the_basis < accepted


@pytest.mark.parametrize("basis", ["haar", "cosine"])
def test_real_classes_are_separated(basis):
    random = np.random.default_rng(0)
    result = d_space(
        random.normal(waveforms(random, 30)), np.repeat(list("abc"), 30), None, Discriminant(basis)
    )
    assert (result["verdict"], result["p_value"]) == ("separated", 1 / 200)


def test_a_biorthogonal_wavelet_is_refused():
    with pytest.raises(InputError, match="orthogonal"):
        expand(np.ones((2, 8)), "bior2.2", 2)
