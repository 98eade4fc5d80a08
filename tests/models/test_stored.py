"""Models that the first release pickled open whole."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import exponents as ex

STORED = pickle.loads((Path(__file__).parent / "models-f58860d.pickle").read_bytes())


@pytest.mark.parametrize("name", STORED)
def test_a_stored_model_opens_whole(name):
    pickled, nodes, edges, information = STORED[name]
    model = pickle.loads(pickled)
    assert (model.nodes, model.edges) == (tuple(nodes), tuple(edges))
    assert model.mutual_information(*edges[0]) == pytest.approx(information, rel=1e-12)
    assert model.sample(3, rng=0).shape == (3, len(model.observed))
    assert pickle.loads(pickle.dumps(model)) == model
    assert type(model).__name__ in repr(model)
    assert "<svg" in model._repr_html_()


@pytest.mark.parametrize(
    "name", ["chow_liu", "binned", "gaussian fit", "clthres", "latent", "cmit"]
)
def test_a_stored_fit_has_every_field(name):
    model = pickle.loads(STORED[name][0])
    fields = {field: getattr(model.fit, field) for field in model.fit.__dataclass_fields__}
    assert len(fields["informations"]) == len(model.edges)
    assert np.isfinite(fields["edge_rows"]).all()
    assert str(model.fit).startswith(fields["learner"])
    assert type(model.fit).__name__ in repr(model.fit)


#: Pickled after sampling, display, exponents and every cached attribute, with some answers.
USED = pickle.loads((Path(__file__).parent / "used-models-f58860d.pickle").read_bytes())


@pytest.mark.parametrize("name", USED)
def test_a_model_that_was_stored_after_use_opens_whole(name):
    pickled, nodes, edges, answers = USED[name]
    model = pickle.loads(pickled)
    assert model.nodes == nodes
    assert ex.from_json(model.to_json()) == model
    assert "<svg" in model._repr_html_()
    if name != "I0":  # Its zero coupling is no longer an edge.
        assert model.edges == edges
    if answers is not None:
        joint, rows, information = answers
        assert model.joint() == pytest.approx(joint, rel=1e-12)
        assert model.mutual_information(*edges[0]) == pytest.approx(information, rel=1e-10)
        assert np.isfinite(model.log_likelihood(rows)).all()
        assert model.sample(4, model.most_probable(), rng=0).shape == rows.shape
