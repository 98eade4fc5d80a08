"""A compact layout of a large graph, in which no two names overlap.

Stress majorisation moves the nodes until their distances on the page follow their distances in
the graph. Boxes that still overlap are then pushed apart. Points are complex, in centimetres.
"""

from collections.abc import Sequence

import numpy as np

#: A step costs the square of this.
MOST_NODES = 1500
_STRESS_STEPS, _MOST_SEPARATING_STEPS = 150, 400
_CLEARANCE = 0.12
# An edge is this many times the side of a mean box long, and longer at a hub, to make room.
_EDGE_LENGTH, _HUB_LENGTH = 0.75, 0.45
# Where boxes jam, enlarging the whole picture by this much a step frees them.
_GROWTH = 1.001


def stress_layout(
    start: dict[int, complex], neighbours: list[list[int]], widths: Sequence[float], height: float
) -> dict[int, complex]:
    """Lay out a connected graph, from a ``start`` with edges of unit length that do not cross."""
    nodes = list(start)
    sizes = np.array([widths[node] for node in nodes]) + _CLEARANCE
    side = np.sqrt(sizes.mean() * (height + _CLEARANCE))
    distances = side * _graph_distances(nodes, neighbours)
    points = _least_stress(np.array(list(start.values())) * 2 * side, distances)
    return dict(zip(nodes, _separated(points, sizes, height + _CLEARANCE).tolist(), strict=True))


def _graph_distances(nodes: list[int], neighbours: list[list[int]]) -> np.ndarray:
    from scipy.sparse.csgraph import shortest_path

    place, lengths = {node: at for at, node in enumerate(nodes)}, np.zeros((len(nodes),) * 2)
    for u in nodes:
        for v in neighbours[u]:
            crowd = len(neighbours[u]) + len(neighbours[v])
            lengths[place[u], place[v]] = _EDGE_LENGTH + _HUB_LENGTH * np.sqrt(crowd - 2)
    return shortest_path(lengths, method="D")


def _least_stress(points: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Minimise the sum of ``(|p_u - p_v| - d_uv)^2 / d_uv^2`` by Guttman's transform."""
    inverse = np.divide(1, distances, out=np.zeros_like(distances), where=distances > 0)
    laplacian = np.diag((inverse**2).sum(axis=1)) - inverse**2
    solver = np.linalg.inv(laplacian + 1 / len(points))
    for _ in range(_STRESS_STEPS):
        apart = points[:, None] - points
        pulls = (inverse * apart / np.maximum(np.abs(apart), 1e-9)).sum(axis=1)
        points = solver @ pulls.real + 1j * (solver @ pulls.imag)
    return points


def _separated(points: np.ndarray, widths: np.ndarray, height: float) -> np.ndarray:
    """Push each pair of overlapping boxes apart, along the line through their centres."""
    from scipy.spatial import KDTree

    for _ in range(_MOST_SEPARATING_STEPS):
        scaled = np.column_stack([points.real / widths.max(), points.imag / height])
        u, v = KDTree(scaled).query_pairs(1, p=np.inf, output_type="ndarray").T
        apart = points[u] - points[v] + 1e-6j
        room = np.maximum(2 * abs(apart.real) / (widths[u] + widths[v]), abs(apart.imag) / height)
        if not (room < 1).any():
            break
        push = apart * np.maximum(1.05 / room - 1, 0) / 2 * (room < 1)
        points = points * _GROWTH
        np.add.at(points, u, push)
        np.add.at(points, v, -push)
    return points
