import pytest

from engine.models.markov_model import MarkovModel


@pytest.fixture(params=["dense", "sparse"])
def convert_storage(request):
    """A function that copies a model into dense or into sparse storage."""
    return lambda model: MarkovModel(getattr(model, request.param), model.labels)
