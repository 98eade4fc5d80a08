"""Models that the first release pickled open whole."""

import pickle
from pathlib import Path

import numpy as np
import pytest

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
