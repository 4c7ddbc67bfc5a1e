"""Dispatch of another tool's model object to its reader, by its attributes, and unwrapping of pipelines."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from engine.core.errors import InputError
from engine.core.notes import Note
from engine.data.dataset import Dataset
from engine.io.deeptime import from_deeptime, is_deeptime_model
from engine.io.enspara import read_enspara_estimator
from engine.io.limits import check_nesting_depth
from engine.io.msmbuilder3 import read_msmbuilder3_estimator
from engine.io.pyemma import read_pyemma_estimator
from engine.io.request import ReadRequest
from engine.io.unpickler import PickledObject

# The attributes in which scikit-learn's searches and MSMBuilder's bootstrap store their main model.
_MAIN_MODEL_ATTRIBUTES = ("best_estimator_", "estimator_", "mle_")


def read_model_object(content: Any, request: ReadRequest, depth: int = 0) -> Dataset:
    """Read a model, or an object that wraps models. Of a pipeline's models, the last is the default."""
    check_nesting_depth(depth)
    if reader := _find_reader(content):
        request.reject_kind()
        return reader(content, request)
    class_name = getattr(content, "class_name", type(content).__name__)
    if not (models := _find_wrapped_models(content)):
        raise InputError(
            f"The input is an object of type {class_name}, which is not a Markov model, a matrix or trajectories."
        )
    names = list(models)
    name = request.choose_model(names, default=names[-1] if hasattr(content, "steps") else "default")
    dataset = read_model_object(models[name], replace(request, model=None), depth + 1)
    note = Note("model_selected", f"This is the model '{name}' of the saved {class_name}.")
    return replace(dataset, alternatives=request.list_alternatives(names)).with_notes(note)


def has_model(content: Any) -> bool:
    return bool(_find_reader(content) or _find_wrapped_models(content))


def _find_reader(content: Any) -> Callable[[Any, ReadRequest], Dataset] | None:
    if hasattr(content, "transmat_") or hasattr(content, "countsmat_"):
        return lambda source, _: read_msmbuilder3_estimator(source)
    if hasattr(content, "tprobs_"):
        return lambda source, _: read_enspara_estimator(source)
    if hasattr(content, "P"):
        return lambda source, _: read_pyemma_estimator(source)
    if is_deeptime_model(content):
        return lambda source, request: replace(from_deeptime(source, request.model), name="")
    return None


def _find_wrapped_models(content: Any, depth: int = 0) -> dict[str, Any]:
    """Return the main model, else the models among the steps of a pipeline, else those among the attributes."""
    check_nesting_depth(depth)
    for name in _MAIN_MODEL_ATTRIBUTES:
        inner = getattr(content, name, None)
        if inner is not None and (_find_reader(inner) or _find_wrapped_models(inner, depth + 1)):
            return {name: inner}
    if isinstance(steps := getattr(content, "steps", None), list | tuple):
        return {str(name): step for name, step in steps if _find_reader(step) or _find_wrapped_models(step, depth + 1)}
    attributes = content.get_objects() if isinstance(content, PickledObject) else getattr(content, "__dict__", {})
    return {name: value for name, value in attributes.items() if _find_reader(value)}
