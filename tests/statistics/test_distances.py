import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from polar_tf.statistics.accuracy import OutOfFoldPredictions, estimate_balanced_accuracy
from polar_tf.statistics.distances import estimate_distances, list_pairs
from polar_tf.statistics.layout import compute_map, order_by_similarity

ACCOUNT_COUNT, EXAMPLE_COUNT = 40, 10


def make_predictions(pair, accuracy, seed=0):
    """Returns predictions with this accuracy. The same seed puts the errors in the same places."""
    labels = np.repeat([0, 1], ACCOUNT_COUNT * EXAMPLE_COUNT)
    positions = np.tile(np.repeat(np.arange(ACCOUNT_COUNT), EXAMPLE_COUNT), 2)
    rng = np.random.default_rng(seed)
    difficulty = rng.normal(size=ACCOUNT_COUNT)[positions] + rng.normal(size=len(labels))
    is_correct = stats.rankdata(difficulty) <= round(accuracy * len(labels))
    accounts = ACCOUNT_COUNT * np.take(pair, labels) + positions
    return OutOfFoldPredictions(accounts, labels, np.where(is_correct == labels, 1.0, -1.0))


def estimate(accuracies, group_count, seeds=None):
    seeds = seeds or range(len(accuracies))
    predictions = list(
        map(make_predictions, list_pairs(group_count), accuracies, seeds, strict=True)
    )
    return estimate_distances(predictions, group_count, 2 * ACCOUNT_COUNT * EXAMPLE_COUNT)


def get_width(estimate):
    return estimate.interval[1] - estimate.interval[0]


def test_distance_is_twice_the_probit_and_negative_below_chance():
    estimates = estimate([0.9, 0.5, 0.4], 3)
    assert [x.value for x in estimates.distances] == pytest.approx([2.563, 0, -0.507], abs=1e-3)
    means = [x.value for x in estimates.mean_distances]
    assert means == pytest.approx([1.282, 1.028, -0.253], abs=1e-3)
    for accuracy, distance in zip(estimates.accuracies, estimates.distances, strict=True):
        assert distance.interval == pytest.approx(2 * stats.norm.ppf(accuracy.interval))


@pytest.mark.parametrize(("accuracy", "sign"), [(1, 1), (0, -1)])
def test_saturated_distance_is_finite_and_its_interval_is_wide(accuracy, sign):
    estimates = estimate([accuracy] * 3, 3)
    limit = 2 * stats.norm.isf(0.5 / 800)
    for distance in (*estimates.distances, *estimates.mean_distances):
        assert distance.value == pytest.approx(sign * limit)
        assert max(sign * np.array(distance.interval)) == pytest.approx(limit)
        assert get_width(distance) > 1.5
    assert estimates.outlier_p_values == [1, 1, 1]


def test_mean_is_marked_if_one_of_its_pairs_is_capped():
    assert [x.is_capped for x in estimate([1, 0.7, 0.7], 3).mean_distances] == [True, True, False]


def test_interval_of_a_pair_allows_for_the_training_sample():
    conditional = estimate_balanced_accuracy(make_predictions((0, 1), 0.8))
    assert get_width(estimate([0.8], 2).accuracies[0]) > 1.2 * get_width(conditional)


def test_errors_of_the_same_people_widen_the_mean_distance():
    shared, independent = (
        estimate([0.8] * 10, 5, seeds).mean_distances[0] for seeds in ([0] * 10, None)
    )
    assert get_width(shared) > 1.3 * get_width(independent)


@pytest.mark.parametrize(("far_accuracy", "is_outlier"), [(0.95, True), (1, True), (0.72, False)])
def test_only_a_distant_group_is_an_outlier(far_accuracy, is_outlier):
    p_values = estimate([far_accuracy] * 3 + [0.7] * 3, 4).outlier_p_values
    assert [p_value < 0.05 for p_value in p_values] == [is_outlier, False, False, False]


def test_two_groups_have_no_outlier_test():
    assert estimate([0.9], 2).outlier_p_values == [None, None]


def test_points_on_a_line_are_ordered_along_it():
    points = np.array([[3.0], [0], [7], [1], [4.5]])
    assert order_by_similarity(pdist(points)) == [1, 3, 0, 4, 2]


def test_order_uses_distant_groups_where_neighbors_mislead():
    distances = pdist(np.arange(5.0)[:, None])
    distances[list_pairs(5).index((0, 2))] = 0.9
    assert order_by_similarity(distances) == [0, 1, 2, 3, 4]


def test_map_reproduces_planar_distances():
    distances = pdist(np.random.default_rng(0).normal(size=(7, 2)))
    positions, stress = compute_map(distances)
    assert pdist(positions) == pytest.approx(distances, abs=0.01)
    assert stress < 0.005


def test_stress_of_a_tetrahedron_is_that_of_the_best_square():
    assert compute_map(np.ones(6))[1] == pytest.approx(3 - 2 * np.sqrt(2), abs=1e-3)


@pytest.mark.parametrize("distances", [[-0.1, -0.2, 0], [-0.1, 1, 1], [1.0]])
def test_layout_accepts_negative_distances_and_two_groups(distances):
    distances = np.array(distances)
    positions, stress = compute_map(distances)
    assert pdist(positions) == pytest.approx(distances.clip(min=0), abs=0.01)
    assert stress < 0.01
    assert sorted(order_by_similarity(distances)) == list(range(len(positions)))
