"""The dataset's representation, and replacement of its states."""

import numpy as np

from engine import Dataset, MarkovModel, load
from engine.core.notes import Note
from engine.data.recipes import MacrostateRecipe


def test_repr_summarizes_the_contents():
    assert repr(load("demo:toy")) == "<Dataset 'nine-well toy': a model of 9 states>"
    assert repr(load("demo:chignolin").features) == "<Features: 19 columns, 75,000 frames in 1 trajectory>"
    assert repr(Dataset("runs", trajectories=(np.zeros(3), np.zeros(2)))) == (
        "<Dataset 'runs': 5 frames in 2 trajectories, states>"
    )


def test_new_states_replace_the_estimates_and_the_note_of_the_old_ones():
    dataset = Dataset("run", model=MarkovModel(np.full((2, 2), 0.5)), notes=(Note("input", "On the input."),))
    for name in ("first", "second"):
        recipe, note = MacrostateRecipe(fingerprint=name), Note(name, f"The {name} states.")
        dataset = dataset.with_states([np.array([0, 0])], recipe, note, (name,))
    assert (dataset.model, dataset.state_names, dataset.state_recipe.fingerprint) == (None, ("second",), "second")
    assert [note.code for note in dataset.notes] == ["input", "second"]
    stateless = dataset.without_states()
    assert (stateless.trajectories, stateless.state_recipe, stateless.notes) == ((), None, ("On the input.",))
