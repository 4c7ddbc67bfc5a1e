import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import Counts, InputError, estimate
from engine.core.errors import MissingDataError
from engine.estimation import registry
from engine.estimation.estimator import CountEstimator
from engine.estimation.msm import MSMEstimator


@dataclass(frozen=True, kw_only=True)
class SymmetrizingEstimator(CountEstimator):
    def fit_counts(self, counts):
        return estimate(Counts(counts.matrix + counts.matrix.T, counts.labels, counts.lag), reversible=False)

    def build_posterior_sampler(self, model):
        raise MissingDataError("Symmetrized counts have no posterior.")


@pytest.mark.parametrize(("name", "reversible"), [("reversible", True), ("nonreversible", False)])
def test_names_and_estimators_correspond(name, reversible):
    estimator = registry.create_estimator(name, 4)
    assert estimator == MSMEstimator(lag=4, reversible=reversible)
    assert registry.get_estimator_name(estimator) == name


def test_an_unknown_name_is_rejected():
    with pytest.raises(InputError, match="reversible, nonreversible, not 'other'"):
        registry.create_estimator("other")


def test_a_new_estimator_needs_one_class_and_one_registration(monkeypatch):
    registration = registry.Registration(f"{__name__}:SymmetrizingEstimator")
    monkeypatch.setitem(registry.ESTIMATORS, "symmetrized", registration)
    estimator, trajectory = registry.create_estimator("symmetrized"), np.arange(301) % 3
    model = estimator.fit(trajectory)
    assert registry.get_estimator_name(estimator) == "symmetrized"
    assert_allclose(model.transitions, (1 - np.eye(3)) / 2)
    sampler = estimator.build_bootstrap_sampler(model, [trajectory])
    assert_allclose(sampler.build_model(next(sampler.iter_draws(0))).dense, model.transitions, atol=0.05)


@pytest.mark.parametrize(
    ("statement", "modules"), [("list(ESTIMATORS)", {"numpy"}), ("create_estimator('reversible')", {"scipy", "numba"})]
)
def test_heavy_libraries_are_not_imported(statement, modules):
    script = f"import sys; from engine.estimation.registry import *; {statement}; print(*{modules} & set(sys.modules))"
    assert not subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip()
