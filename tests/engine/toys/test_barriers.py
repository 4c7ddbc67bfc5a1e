from copy import replace

import pytest

import engine
from engine.toys.barriers import compute_barrier_height, find_main_barrier


def make_flat_toy(barriers, **fields):
    return replace(engine.load("demo:toy").toy, wells=(1.0,) * 9, barriers=tuple(barriers), **fields)


def test_barrier_height_is_relative_to_the_left_well_and_the_temperature():
    assert compute_barrier_height(make_flat_toy(range(3, 11), temperature=2.0), 1) == pytest.approx(1.5)


def test_main_barrier_is_the_highest_unless_it_splits_the_population_unevenly():
    assert find_main_barrier(make_flat_toy([4, 4, 8, 4, 4, 4, 4, 4])) == 2
    assert find_main_barrier(make_flat_toy([6, 4, 4, 5, 4, 4, 4, 4])) == 3
