"""Minimum images, unwrapping and assembly of molecules under periodic boundaries, in any triclinic cell.

`lattices` has one lattice per frame, or is None if no frame is periodic. A lattice is a (16, 4) array:

- Rows 0 to 12: the translations to the neighboring cells, one of each ± pair, with half the squared length in column
  3. The first three are the Minkowski-reduced basis, for which these rows include every face of the Voronoi cell.
- Rows 13 to 15: the reciprocal basis. Element [13, 3] is the squared radius of the Voronoi cell's inscribed sphere.

The kernels share one file because numba's cache does not track callees in other files.
"""

import numpy as np

from engine.core.arrays import Array
from engine.core.kernels import kernel
from engine.molecules.topology import import_mdtraj

APERIODIC_LENGTH = 1e6  # nm; the period of an axis that is not periodic, so that the kernels need no special case
RECIPROCAL_ROW = 13
_TRANSLATION_COEFFICIENTS = np.array(
    [
        *[(1, 0, 0), (0, 1, 0), (0, 0, 1)],
        *[(1, 1, 0), (1, -1, 0), (1, 0, 1), (1, 0, -1), (0, 1, 1), (0, 1, -1)],
        *[(1, 1, 1), (1, 1, -1), (1, -1, 1), (1, -1, -1)],
    ],
    np.float64,
)
_TOLERANCE = 1e-9  # relative; keeps ties from cycling
_MAX_ITERATIONS = 32
_PACKING_DISTANCE = 0.7  # nm between anchor atoms of molecules that are packed against each other

type Vector = tuple[float, float, float]


def build_lattices(cell_vectors: Array) -> Array:
    """Return the lattices (frames, 16, 4) of the nonsingular `cell_vectors` (frames, 3, 3)."""
    lattices = np.zeros((len(cell_vectors), 16, 4))
    _reduce_cells(np.array(cell_vectors, np.float64, order="C"), lattices)
    return lattices


def compute_distances(xyz: Array, lattices: Array | None, pairs: Array) -> Array:
    """Return the minimum-image distance of each row of `pairs`, with shape (frames, pairs)."""
    if lattices is None:
        return import_mdtraj().compute_distances(import_mdtraj().Trajectory(xyz, None), pairs, periodic=False)
    distances = np.empty((len(xyz), len(pairs)), np.float32)
    _measure_pair_distances(
        np.ascontiguousarray(xyz, np.float32), lattices, np.ascontiguousarray(pairs, np.int64), distances
    )
    return distances


def unwrap_paths(xyz: Array, lattices: Array, paths: Array) -> Array:
    """Return the coordinates of the atoms `paths.ravel()`, each in the image nearest to its predecessor in its row."""
    points = np.take(xyz, paths.ravel(), axis=1).astype(np.float32, copy=False)
    indices = np.arange(paths.size)
    unwrap_forest(points, lattices, indices[indices % paths.shape[1] > 0], indices - 1)
    return points


def find_close_pairs(points: Array, lattice: Array | None, cutoff: float) -> Array:
    """Return the index pairs (i < j) of the `points` (points, 3) within `cutoff` of each other in any image."""
    from scipy.spatial import KDTree

    sources = np.arange(len(points))
    if lattice is not None:
        basis, reciprocal = lattice[:3, :3], lattice[RECIPROCAL_ROW:, :3]
        fractions = points @ reciprocal.T
        fractions -= np.rint(fractions)
        for axis, margin in enumerate(cutoff * np.linalg.norm(reciprocal, axis=1)):
            is_near_face = fractions[:, axis] < margin - 0.5
            fractions = np.concatenate([fractions, fractions[is_near_face] + np.eye(3)[axis]])
            sources = np.concatenate([sources, sources[is_near_face]])
        points = fractions @ basis
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    pairs = np.sort(sources[tree.query_pairs(cutoff, output_type="ndarray")], axis=1)
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)


@kernel
def _reduce_basis_vector(basis: Array, index: int) -> bool:
    """Add -1, 0 or 1 times each other basis vector to `basis[index]` if that shortens it. Return whether it did."""
    second, third = (index + 1) % 3, (index + 2) % 3
    for second_factor in range(-1, 2):
        for third_factor in range(-1, 2):
            old_square, new_square = 0.0, 0.0
            for axis in range(3):
                component = basis[index, axis] + second_factor * basis[second, axis] + third_factor * basis[third, axis]
                old_square += basis[index, axis] * basis[index, axis]
                new_square += component * component
            if new_square < old_square * (1 - _TOLERANCE):
                for axis in range(3):
                    basis[index, axis] += second_factor * basis[second, axis] + third_factor * basis[third, axis]
                return True
    return False


@kernel
def _reduce_cells(cell_vectors: Array, lattices: Array) -> None:
    """Fill `lattices` (frames, 16, 4) from the nonsingular `cell_vectors` (frames, 3, 3), which are overwritten."""
    for frame in range(len(cell_vectors)):
        basis, lattice = cell_vectors[frame], lattices[frame]
        index, unchanged_count = 0, 0
        while unchanged_count < 3:
            unchanged_count = 0 if _reduce_basis_vector(basis, index) else unchanged_count + 1
            index = (index + 1) % 3
        min_square = np.inf
        for row in range(RECIPROCAL_ROW):
            square = 0.0
            for axis in range(3):
                component = 0.0
                for index in range(3):
                    component += _TRANSLATION_COEFFICIENTS[row, index] * basis[index, axis]
                lattice[row, axis] = component
                square += component * component
            lattice[row, 3] = square / 2
            min_square = min(min_square, square)
        lattice[RECIPROCAL_ROW, 3] = min_square / 4
        for index in range(3):
            second, third, volume = (index + 1) % 3, (index + 2) % 3, 0.0
            for axis in range(3):
                u, v = (axis + 1) % 3, (axis + 2) % 3
                normal = basis[second, u] * basis[third, v] - basis[second, v] * basis[third, u]
                lattice[RECIPROCAL_ROW + index, axis] = normal
                volume += normal * basis[index, axis]
            for axis in range(3):
                lattice[RECIPROCAL_ROW + index, axis] /= volume


@kernel
def _find_minimum_image(x: float, y: float, z: float, lattice: Array) -> Vector:
    """Return the shortest vector that differs from (x, y, z) by a lattice translation. Exact for any triclinic cell."""
    if x * x + y * y + z * z <= lattice[RECIPROCAL_ROW, 3]:
        return x, y, z
    for index in range(3):
        row = RECIPROCAL_ROW + index
        count = np.rint(x * lattice[row, 0] + y * lattice[row, 1] + z * lattice[row, 2])
        x, y, z = x - count * lattice[index, 0], y - count * lattice[index, 1], z - count * lattice[index, 2]
    for _ in range(_MAX_ITERATIONS):
        if x * x + y * y + z * z <= lattice[RECIPROCAL_ROW, 3]:
            break
        is_shortest = True
        for row in range(RECIPROCAL_ROW):
            projection = x * lattice[row, 0] + y * lattice[row, 1] + z * lattice[row, 2]
            if abs(projection) > lattice[row, 3] * (1 + _TOLERANCE):
                count = np.rint(projection / (2 * lattice[row, 3]))
                x, y, z = x - count * lattice[row, 0], y - count * lattice[row, 1], z - count * lattice[row, 2]
                is_shortest = False
        if is_shortest:
            break
    return x, y, z


@kernel
def _subtract_points(points: Array, first: int, second: int) -> Vector:
    """Return `points[second] - points[first]` in double precision."""
    return (
        np.float64(points[second, 0]) - points[first, 0],
        np.float64(points[second, 1]) - points[first, 1],
        np.float64(points[second, 2]) - points[first, 2],
    )


@kernel
def _measure_distance(points: Array, first: int, second: int, lattice: Array) -> float:
    x, y, z = _subtract_points(points, first, second)
    x, y, z = _find_minimum_image(x, y, z, lattice)
    return np.sqrt(x * x + y * y + z * z)


@kernel
def _measure_pair_distances(xyz: Array, lattices: Array, pairs: Array, distances: Array) -> None:
    """Fill `distances` (frames, pairs) with minimum-image distances."""
    for frame in range(len(xyz)):
        points, lattice = xyz[frame], lattices[frame]
        for index in range(len(pairs)):
            distances[frame, index] = _measure_distance(points, pairs[index, 0], pairs[index, 1], lattice)


@kernel
def unwrap_forest(points: Array, lattices: Array, order: Array, parents: Array) -> None:
    """Move each of `points` (frames, points, 3) to the image nearest to its parent, in place.

    `order` lists the points that have a parent, each after its parent.
    """
    for frame in range(len(points)):
        frame_points, lattice = points[frame], lattices[frame]
        for index in order:
            x, y, z = _subtract_points(frame_points, parents[index], index)
            image_x, image_y, image_z = _find_minimum_image(x, y, z, lattice)
            frame_points[index, 0] += image_x - x
            frame_points[index, 1] += image_y - y
            frame_points[index, 2] += image_z - z


@kernel
def find_spanning_trees(points: Array, lattice: Array, group_starts: Array, parents: Array, lengths: Array) -> None:
    """Fill `parents` and `lengths` with the minimum spanning tree of each group of consecutive points (Prim).

    On entry, `parents` is -1 and `lengths` is infinite. The first point of each group is its root.
    """
    is_spanned = np.zeros(len(points), np.bool_)
    for group in range(len(group_starts) - 1):
        current = group_starts[group]
        while current >= 0:
            is_spanned[current] = True
            nearest = -1
            for index in range(group_starts[group], group_starts[group + 1]):
                if not is_spanned[index]:
                    distance = _measure_distance(points, current, index, lattice)
                    if distance < lengths[index]:
                        lengths[index], parents[index] = distance, current
                    if nearest < 0 or lengths[index] < lengths[nearest]:
                        nearest = index
            current = nearest


@kernel
def _compute_bounding_spheres(anchors: Array, block_starts: Array, spheres: Array) -> None:
    """Fill `spheres` (blocks, 4) with the center and the radius of each block of anchors."""
    for block in range(len(spheres)):
        start, stop = block_starts[block], block_starts[block + 1]
        for axis in range(3):
            total = 0.0
            for index in range(start, stop):
                total += anchors[index, axis]
            spheres[block, axis] = total / (stop - start)
        max_square = 0.0
        for index in range(start, stop):
            square = 0.0
            for axis in range(3):
                offset = anchors[index, axis] - spheres[block, axis]
                square += offset * offset
            max_square = max(max_square, square)
        spheres[block, 3] = np.sqrt(max_square)


@kernel
def _find_closest_anchors(
    anchors: Array,
    lattice: Array,
    block_starts: Array,
    spheres: Array,
    first_blocks: tuple[int, int],
    second_blocks: tuple[int, int],
    max_distance: float,
) -> tuple[float, int, int]:
    """Return the distance and indices of the closest anchors of two block ranges; -1 if beyond `max_distance`."""
    closest_first, closest_second = -1, -1
    for first_block in range(first_blocks[0], first_blocks[1]):
        for second_block in range(second_blocks[0], second_blocks[1]):
            center_distance = _measure_distance(spheres, first_block, second_block, lattice)
            if center_distance - spheres[first_block, 3] - spheres[second_block, 3] >= max_distance:
                continue
            for first in range(block_starts[first_block], block_starts[first_block + 1]):
                for second in range(block_starts[second_block], block_starts[second_block + 1]):
                    distance = _measure_distance(anchors, first, second, lattice)
                    if distance < max_distance:
                        max_distance, closest_first, closest_second = distance, first, second
    return max_distance, closest_first, closest_second


@kernel
def _split_periodic_complexes(
    anchors: Array,
    lattice: Array,
    block_starts: Array,
    spheres: Array,
    core_starts: Array,
    shifts: Array,
    labels: Array,
) -> None:
    """Give each molecule its own label if its complex continues into its own image, as a crystal or a fibril does.

    Such a complex has no one assembled form: the spanning tree cuts it at a different contact in each frame.
    """
    for later in range(1, len(core_starts) - 1):
        for earlier in range(later):
            label = labels[later]
            if labels[earlier] != label:
                continue
            blocks = (core_starts[earlier], core_starts[earlier + 1]), (core_starts[later], core_starts[later + 1])
            distance, first, second = _find_closest_anchors(
                anchors, lattice, block_starts, spheres, blocks[0], blocks[1], _PACKING_DISTANCE
            )
            if first < 0:
                continue
            square = 0.0
            for axis in range(3):
                offset = anchors[second, axis] + shifts[later, axis] - anchors[first, axis] - shifts[earlier, axis]
                square += offset * offset
            if np.sqrt(square) > distance + 0.01:
                for molecule in range(len(labels)):
                    if labels[molecule] == label:
                        labels[molecule] = molecule


@kernel
def assemble_molecules(
    anchors: Array,
    lattices: Array,
    block_starts: Array,
    molecule_starts: Array,
    core_count: int,
    solute_count: int,
    contact_distance: float,
    shifts: Array,
    complex_labels: Array,
) -> None:
    """Fill `shifts` (frames, molecules, 3), zero on entry, with the translation of each whole molecule.

    `anchors` (frames, anchors, 3) is sorted by molecule. `block_starts` splits it into blocks, and `molecule_starts`
    splits the blocks into molecules. The first `core_count` molecules are joined along the minimum spanning tree of
    their closest anchors. The others below `solute_count` join the closest core molecule within `contact_distance`.
    All remaining molecules take the image nearest to the core's center. Molecules that are joined within
    `contact_distance` get the same value in `complex_labels` (frames, molecules).
    """
    molecule_count = len(molecule_starts) - 1
    spheres = np.empty((len(block_starts) - 1, 4))
    separations = np.empty(molecule_count)
    is_fixed = np.empty(molecule_count, np.bool_)
    for frame in range(len(anchors)):
        points, lattice, shift, labels = anchors[frame], lattices[frame], shifts[frame], complex_labels[frame]
        _compute_bounding_spheres(points, block_starts, spheres)
        for molecule in range(molecule_count):
            separations[molecule] = np.inf if molecule < core_count else contact_distance
            is_fixed[molecule], labels[molecule] = False, molecule
        current, center_x, center_y, center_z = 0, 0.0, 0.0, 0.0
        core_anchor_count = block_starts[molecule_starts[core_count]]
        while current >= 0:
            is_fixed[current] = True
            current_blocks = molecule_starts[current], molecule_starts[current + 1]
            for index in range(block_starts[current_blocks[0]], block_starts[current_blocks[1]]):
                center_x += (points[index, 0] + shift[current, 0]) / core_anchor_count
                center_y += (points[index, 1] + shift[current, 1]) / core_anchor_count
                center_z += (points[index, 2] + shift[current, 2]) / core_anchor_count
            nearest = -1
            for molecule in range(solute_count):
                if is_fixed[molecule]:
                    continue
                blocks = molecule_starts[molecule], molecule_starts[molecule + 1]
                separations[molecule], first, second = _find_closest_anchors(
                    points, lattice, block_starts, spheres, current_blocks, blocks, separations[molecule]
                )
                if first >= 0:
                    x, y, z = _subtract_points(points, first, second)
                    image_x, image_y, image_z = _find_minimum_image(x, y, z, lattice)
                    shift[molecule, 0] = shift[current, 0] + image_x - x
                    shift[molecule, 1] = shift[current, 1] + image_y - y
                    shift[molecule, 2] = shift[current, 2] + image_z - z
                    if separations[molecule] < contact_distance:
                        labels[molecule] = labels[current]
                if molecule < core_count and (nearest < 0 or separations[molecule] < separations[nearest]):
                    nearest = molecule
            current = nearest
        for molecule in range(core_count, molecule_count):
            if labels[molecule] == molecule:
                block = (molecule_starts[molecule] + molecule_starts[molecule + 1]) // 2
                x, y, z = spheres[block, 0] - center_x, spheres[block, 1] - center_y, spheres[block, 2] - center_z
                image_x, image_y, image_z = _find_minimum_image(x, y, z, lattice)
                shift[molecule, 0], shift[molecule, 1], shift[molecule, 2] = image_x - x, image_y - y, image_z - z
        if core_count > 2:  # the one contact of two molecules is always in the tree
            core_starts = molecule_starts[: core_count + 1]
            _split_periodic_complexes(points, lattice, block_starts, spheres, core_starts, shift, labels)
