"""Writers of trajectory files, independent of the decoders. Coordinates and cells are in nm, and times in ps."""

import struct
from contextlib import contextmanager
from itertools import batched
from pathlib import Path

import numpy as np
import pytest

from engine.io.md.trajectory_file import open_md_file

mdtraj = pytest.importorskip("mdtraj")
AKMA_TIME_PS = 0.04888821
ATOM_COUNT = 12


def generate_coordinates(frame_count=7, atom_count=ATOM_COUNT, seed=0):
    return np.random.default_rng(seed).uniform(-3, 3, (frame_count, atom_count, 3)).round(3)


def build_topology(atom_count):
    topology = mdtraj.Topology()
    residue = topology.add_residue("UNK", topology.add_chain())
    for index in range(atom_count):
        topology.add_atom(f"C{index}", mdtraj.element.carbon, residue)
    return topology


@contextmanager
def open_trajectory(path, atom_count=ATOM_COUNT, topology_path="top.pdb"):
    with open_md_file(Path(path), build_topology(atom_count), Path(topology_path)) as file:
        yield file


def read_trajectory(path, atom_count=ATOM_COUNT, topology_path="top.pdb"):
    with open_trajectory(path, atom_count, topology_path) as file:
        return file.read_frames(range(len(file)))


def read_times(path):
    with open_trajectory(path) as file:
        return file.read_times()


def write_xtc(path, coordinates, times=None, steps=None, cell_vectors=None):
    with mdtraj.formats.XTCTrajectoryFile(str(path), "w") as file:
        steps = None if steps is None else np.asarray(steps).astype(np.int32)
        cells = None if cell_vectors is None else np.tile(cell_vectors, (len(coordinates), 1, 1))
        file.write(coordinates, times, steps, cells)
    return Path(path)


def write_trr(path, frames, real_type="f", cell_vectors=None):
    """`frames` holds (step, time, coordinates, velocities, forces), with None for an absent array."""
    content = b""
    for step, time, *arrays in frames:
        blocks = [
            b"" if block is None else block.astype(f">{real_type}").tobytes() for block in (cell_vectors, *arrays)
        ]
        atom_count = next(len(array) for array in arrays if array is not None)
        sizes = 0, 0, len(blocks[0]), 0, 0, 0, 0, *map(len, blocks[1:])
        content += struct.pack(">3i12s", 1993, 13, 12, b"GMX_trn_file")
        content += struct.pack(f">13i2{real_type}", *sizes, atom_count, step, 0, time, 0) + b"".join(blocks)
    Path(path).write_bytes(content)
    return Path(path)


def write_dcd(
    path,
    coordinates,
    cell_record=None,
    *,
    byte_order="<",
    marker_type="i",
    version=24,
    title="",
    first_step=0,
    steps_per_frame=1,
    time_step=1.0,
    free_atoms=None,
    has_fourth_dimension=False,
):
    """`cell_record` and `time_step` are written as given."""

    def pack_record(payload):
        marker = struct.pack(byte_order + marker_type, len(payload))
        return marker + payload + marker

    def pack_array(values, value_type):
        return pack_record(np.asarray(values).astype(byte_order + value_type).tobytes())

    frame_count, atom_count, _ = coordinates.shape
    fixed_count = 0 if free_atoms is None else atom_count - len(free_atoms)
    control = struct.pack(f"{byte_order}9i", frame_count, first_step, steps_per_frame, 0, 0, 0, 0, 0, fixed_count)
    if version:
        control += struct.pack(
            f"{byte_order}f2i28xi", time_step, cell_record is not None, has_fourth_dimension, version
        )
    else:
        control += struct.pack(f"{byte_order}d36x", time_step)
    records = [pack_record(b"CORD" + control), pack_record(struct.pack(f"{byte_order}i", 1) + title.encode().ljust(80))]
    records += [pack_array([atom_count], "i4"), pack_array(np.add(free_atoms, 1), "i4") if fixed_count else b""]
    for index, frame in enumerate(10 * coordinates):
        axes = list((frame[free_atoms] if index and fixed_count else frame).T)
        records += [] if cell_record is None else [pack_array(cell_record, "f8")]
        records += [pack_array(axis, "f4") for axis in axes + axes[:1] * has_fourth_dimension]
    Path(path).write_bytes(b"".join(records))
    return Path(path)


def build_amber_variables(coordinates, times=None, cell=None):
    """Return (values, attributes) by variable name. `cell` holds three lengths and three angles."""
    variables = {} if times is None else {"time": (np.float32(times), {"units": "picosecond"})}
    variables["coordinates"] = np.float32(10 * coordinates), {"units": "angstrom"}
    if cell is not None:
        lengths, angles = np.hsplit(np.tile(np.float64(cell), (len(coordinates), 1)), 2)
        variables |= {
            "cell_lengths": (10 * lengths, {"units": "angstrom"}),
            "cell_angles": (angles, {"units": "degree"}),
        }
    return variables


def write_netcdf(path, variables, version=2, **attributes):
    """Write classic NetCDF of `version` 1, 2 or 5. Every variable has the record dimension."""

    def pack_count(count):
        return count.to_bytes(8 if version == 5 else 4)

    def pack_text(text):
        return pack_count(len(text)) + text.encode() + bytes(-len(text) % 4)

    def pack_list(tag, items):
        return (tag if items else 0).to_bytes(4) + pack_count(len(items)) + b"".join(items)

    def pack_attribute(name, value):
        if isinstance(value, str):
            return pack_text(name) + (2).to_bytes(4) + pack_text(value)
        return pack_text(name) + (6).to_bytes(4) + pack_count(1) + struct.pack(">d", value)

    def pack_header(offset):
        entries = []
        for name, (values, variable_attributes) in variables.items():
            dimension_ids = [0, *map(lengths.index, values.shape[1:])]
            entry = pack_text(name) + pack_count(values.ndim) + b"".join(map(pack_count, dimension_ids))
            entry += pack_list(12, [pack_attribute(*item) for item in variable_attributes.items()])
            entry += (5 if values.itemsize == 4 else 6).to_bytes(4) + pack_count(values[0].nbytes)
            entries.append(entry + offset.to_bytes(4 if version == 1 else 8))
            offset += values[0].nbytes
        header = b"CDF" + bytes([version]) + pack_count(frame_count)
        header += pack_list(10, [pack_text(f"size_{length}") + pack_count(length) for length in lengths])
        header += pack_list(12, [pack_attribute(*item) for item in ({"Conventions": "AMBER"} | attributes).items()])
        return header + pack_list(11, entries)

    arrays = [values.astype(values.dtype.newbyteorder(">")) for values, _ in variables.values()]
    frame_count, lengths = len(arrays[0]), [0, *{length for array in arrays for length in array.shape[1:]}]
    records = b"".join(array[index : index + 1].tobytes() for index in range(frame_count) for array in arrays)
    Path(path).write_bytes(pack_header(len(pack_header(0))) + records)
    return Path(path)


def write_hdf5(path, variables, **attributes):
    import h5py

    with h5py.File(path, "w") as file:
        file.attrs.update({name: np.bytes_(value) for name, value in attributes.items()})
        for name, (values, variable_attributes) in variables.items():
            file.create_dataset(name, data=values, compression="gzip").attrs.update(variable_attributes)
    return Path(path)


def write_mdcrd(path, coordinates, cell_line=None, frame_header=None, newline="\n"):
    lines = ["title"]
    for frame in 10 * coordinates:
        lines += [frame_header] if frame_header else []
        lines += ["".join(f"{value:8.3f}" for value in row) for row in batched(frame.ravel(), 10, strict=False)]
        lines += [cell_line] if cell_line else []
    Path(path).write_text("\n".join(lines) + "\n", newline=newline)
    return Path(path)
