"""An order and a two-dimensional map of groups, from the distances between them.

`distances` has shape [pairs], in the order of `list_pairs`. A negative distance counts as 0.
"""

import numpy as np
from scipy.cluster import hierarchy
from scipy.optimize import quadratic_assignment
from scipy.spatial.distance import pdist, squareform


def order_by_similarity(distances: np.ndarray) -> list[int]:
    """Returns the groups in an order that puts great distances far from the matrix's diagonal.

    It starts from the optimal leaf order of their tree, which only weighs the distances between
    neighbors, and swaps groups while the sum of distance times separation rises.
    """
    distances = distances.clip(min=0)
    tree = hierarchy.linkage(distances, "average", optimal_ordering=True)
    ranks = np.arange(len(tree) + 1)
    guess = np.column_stack([ranks, hierarchy.leaves_list(tree)])
    options = {"maximize": True, "partial_guess": guess, "rng": np.random.default_rng(0)}
    separations = np.abs(ranks[:, None] - ranks)
    order = quadratic_assignment(
        separations, squareform(distances), "2opt", options
    ).col_ind.tolist()
    return min(order, order[::-1])


def compute_map(distances: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns the positions, shape [groups, 2], from metric scaling, and Kruskal's stress-1.

    The first axis is the principal one, and the first group's coordinates are not positive.
    """
    from sklearn.manifold import smacof  # slow to import

    distances = distances.clip(min=0)
    matrix = squareform(distances)
    if not distances.any():
        return np.zeros((len(matrix), 2)), 0.0
    positions, _ = smacof(matrix, n_init=8, eps=1e-9, random_state=0)
    positions -= positions.mean(axis=0)
    positions = positions @ np.linalg.svd(positions).Vh.T
    positions *= np.where(positions[0] > 0, -1, 1)
    mapped = pdist(positions)
    return positions, float(np.linalg.norm(mapped - distances) / np.linalg.norm(mapped))
