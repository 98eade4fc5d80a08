"""Models as JSON. docs/models.md defines the format, which every later release must read."""

import dataclasses
import json
import pkgutil
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from exponents.data.labels import Node
from exponents.models.arguments import read_labels
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.fit import Fit
from exponents.models.forest import Forest
from exponents.models.gaussian import Gaussian
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.ising.model import IsingModel
from exponents.models.joint_table import JointTable
from exponents.models.json_values import decode, encode, encode_numbers
from exponents.models.missing import IncompleteModel
from exponents.models.model import Model
from exponents.models.noisy import NoisyDiscreteTree, NoisyGaussianTree, NoisyTree
from exponents.models.parameters import Numbers
from exponents.models.probabilities import read_states
from exponents.models.projection import Projected
from exponents.models.quantised import QuantisedTree
from exponents.runtime.checks import MAX_STATES, whole_number

FORMAT, VERSION = "exponents model", 1
#: A parsed JSON object, not yet checked.
Record = Mapping[str, Any]

#: The name in a file of each kind of fit, or of part of one. The learners lie above this layer.
_FITS = {
    "tree": "exponents.models.fit:Fit",
    "thresholded forest": "exponents.learning.forest_path:ThresholdFit",
    "latent tree": "exponents.learning.latent.learner:LatentFit",
    "Ising graph": "exponents.learning.ising.fit:IsingFit",
    "separators": "exponents.learning.ising.fit:Separators",
}
# What the wrong shape of a JSON value leads to, wherever it is first used.
_DAMAGE = ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError


def to_json(model: Model) -> str:
    record = _write(model)
    whole = {"format": FORMAT, "version": VERSION, "model": record, "checksum": _checksum(record)}
    return json.dumps(whole, allow_nan=False)


def from_json(text: str | bytes) -> Model:
    """Read a model that `to_json` wrote, with its exact parameters, its labels and its ``fit``.

    Unlike a pickle, the text cannot run code.

    Parameters
    ----------
    text : str or bytes
        The JSON itself, not the name of a file.

    Returns
    -------
    Model

    Raises
    ------
    ValueError
        If the text is damaged, or was written in a later version of the format.

    Examples
    --------
    >>> import exponents as ex
    >>> model = ex.DiscreteTree.chain(["1/3", 0.1]).with_noise(0.05)
    >>> ex.from_json(model.to_json()) == model
    True
    """
    if not isinstance(text, str | bytes | bytearray):
        raise TypeError(
            f"from_json takes text, not {type(text).__name__}; Path(name).read_text() reads a file"
        )
    try:
        whole = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"this text is damaged or is not JSON ({error}); from_json takes the contents of a "
            "file, not its name"
        ) from None
    _require_version(whole)
    try:
        if "checksum" in whole and whole["checksum"] != _checksum(whole["model"]):
            raise ValueError(
                'its checksum is wrong; if it was edited on purpose, delete "checksum"'
            )
        return _read(whole["model"])
    except _DAMAGE as error:
        cause = f"it lacks the entry {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"this model's JSON is damaged: {cause}") from error


def _require_version(whole: object) -> None:
    if not isinstance(whole, dict) or whole.get("format") != FORMAT:
        raise ValueError(f'this JSON is not a model from to_json: it lacks "format": "{FORMAT}"')
    if type(version := whole.get("version")) is not int or version < 1:
        raise ValueError(f"this model's JSON is damaged: its version is {version!r}")
    if version > VERSION:
        raise ValueError(
            f"this model is in version {version} of the format, which is newer than the version "
            f"{VERSION} that this release reads; upgrade exponents"
        )


def _checksum(record: object) -> int:
    return zlib.crc32(json.dumps(record, sort_keys=True, separators=(",", ":")).encode())


def _write(model: Model) -> dict[str, object]:
    names = [name for name, kind in _KINDS.items() if isinstance(model, kind.classes)]
    if not names:
        raise TypeError(f"a {type(model).__name__} cannot be written as JSON")
    record = {"kind": names[0], **_KINDS[names[0]].write(model)}
    return record if model.fit is None else record | {"fit": _write_fit(model.fit)}


def _read(record: Record) -> Model:
    if record["kind"] not in _KINDS:
        raise ValueError(f"it holds the unknown kind of model {record['kind']!r}")
    model = _KINDS[record["kind"]].read(record)
    if "fit" not in record:
        return model
    fit = _read_fit(record["fit"])
    str(fit)  # A field of the wrong type should fail now, not when the model is shown.
    return model.with_fit(fit)


def _write_fit(fit: Any) -> dict[str, object]:
    names = {path.rpartition(":")[2]: name for name, path in _FITS.items()}
    if type(fit).__name__ not in names:
        raise TypeError(f"a fit of type {type(fit).__name__} cannot be written as JSON")
    record: dict[str, object] = {"kind": names[type(fit).__name__]}
    for field in dataclasses.fields(fit):
        value = getattr(fit, field.name)
        record[field.name] = _write_fit(value) if dataclasses.is_dataclass(value) else encode(value)
    return record


def _read_fit(record: Record) -> Fit:
    fields = dict(record)
    if (name := fields.pop("kind")) not in _FITS:
        raise ValueError(f"it holds the unknown kind of fit {name!r}")
    for key, value in fields.items():
        is_record = isinstance(value, dict) and "kind" in value
        fields[key] = _read_fit(value) if is_record else decode(value)
    return pkgutil.resolve_name(_FITS[name])(**fields)


def _labels(model: Model) -> dict[str, object]:
    record = {"nodes": encode(list(model.nodes))}
    if model.hidden:
        record["hidden"] = model.positions(model.hidden)
    if model.is_discrete:
        record["states"] = [encode(list(model.states[node])) for node in model.nodes]
    return record


def _nodes(record: Record) -> tuple[Node, ...]:
    return read_labels(decode(record["nodes"]), "nodes", "node")


def _at(nodes: tuple[Node, ...], positions: list[int]) -> tuple[Node, ...]:
    return tuple(nodes[whole_number(each, "a position", 0, len(nodes) - 1)] for each in positions)


def _states(record: Record, nodes: tuple[Node, ...]) -> dict[Node, list[Node]]:
    return dict(zip(nodes, decode(record["states"]), strict=True))


def _means(means: np.ndarray) -> object:
    return encode(means.tolist())


def _shape(forest: Forest) -> dict[str, object]:
    parents = [None if parent < 0 else parent for parent in forest.parents.tolist()]
    return {"parents": parents, "order": forest.order.tolist()}


def _forest(record: Record, size: int) -> Forest:
    parents = [-1 if parent is None else parent for parent in record["parents"]]
    if len(parents) != size or sorted(record["order"]) != list(range(size)) or not size:
        raise ValueError("its parents and order must each list every node")
    reached = {-1}
    for node in record["order"]:
        if parents[node] not in reached:
            raise ValueError("its order must list each parent before its children")
        reached.add(node)
    return Forest(np.array(parents, dtype=np.int64), np.array(record["order"], dtype=np.int64))


def _by_child(values: list[object], forest: Forest) -> list[object]:
    """One parameter for each node, of which a root's is not read."""
    pairs = zip(decode(values), forest.parents.tolist(), strict=True)
    return [0.0 if parent < 0 else value for value, parent in pairs]


def _write_gaussian_tree(tree: GaussianTree) -> dict[str, object]:
    rho, scales = map(encode_numbers, tree.inputs)
    numbers = {"correlations": rho, "means": _means(tree.means), "scales": scales}
    return _labels(tree) | _shape(tree.forest) | numbers


def _read_gaussian_tree(record: Record) -> Model:
    nodes = _nodes(record)
    forest, hidden = _forest(record, len(nodes)), _at(nodes, record.get("hidden", []))
    rho, means, scales = (
        _by_child(record["correlations"], forest),
        record["means"],
        record["scales"],
    )
    tree = GaussianTree.__new__(GaussianTree)
    tree._take(nodes, forest, rho, decode(means), decode(scales))
    tree._hide(hidden)
    return tree


def _write_discrete_tree(tree: DiscreteTree) -> dict[str, object]:
    name = "flips" if tree.is_given_by_flips else "probabilities"
    return _labels(tree) | _shape(tree.forest) | {name: encode_numbers(tree.given_numbers)}


def _read_discrete_tree(record: Record) -> Model:
    nodes = _nodes(record)
    forest, states = _forest(record, len(nodes)), _states(record, nodes)
    sizes = np.array([whole_number(len(each), "states", 1, MAX_STATES) for each in states.values()])
    tree = DiscreteTree.__new__(DiscreteTree)
    if "flips" in record:
        size = whole_number(sizes[0], "states", 2)
        tree._take_flips(nodes, forest, size, _by_child(record["flips"], forest))
    else:
        tree._take_entries(nodes, forest, sizes, decode(record["probabilities"]))
    tree._set(states=read_states(states, nodes, tree.sizes))
    tree._hide(_at(nodes, record.get("hidden", [])))
    return tree


def _truth(model: Projected) -> dict[str, object]:
    return {"truth": None if model.truth is None else model.truth.links.tolist()}


def _edges(links: list[list[int]] | None, nodes: tuple[Node, ...]) -> Any:
    return None if links is None else [_at(nodes, link) for link in links]


def _grid(values: list[object], shape: list[int]) -> np.ndarray:
    return np.fromiter(decode(values), dtype=object).reshape(shape)


def _write_gaussian(model: Gaussian) -> dict[str, object]:
    numbers = {"covariance": encode_numbers(*model.inputs), "means": _means(model.means)}
    return _labels(model) | _truth(model) | numbers


def _read_gaussian(record: Record) -> Model:
    nodes = _nodes(record)
    covariance, truth = (
        _grid(record["covariance"], [len(nodes)] * 2),
        _edges(record["truth"], nodes),
    )
    return Gaussian(covariance, nodes=nodes, truth=truth, means=decode(record["means"]))


def _write_table(model: JointTable) -> dict[str, object]:
    return _labels(model) | _truth(model) | {"probabilities": encode_numbers(*model.inputs)}


def _read_table(record: Record) -> Model:
    nodes = _nodes(record)
    states, truth = _states(record, nodes), _edges(record["truth"], nodes)
    table = _grid(record["probabilities"], list(map(len, states.values())))
    return JointTable(table, nodes=nodes, truth=truth, states=states)


def _write_ising(model: IsingModel) -> dict[str, object]:
    couplings, fields = encode_numbers(model.link_couplings), encode_numbers(model.node_fields)
    return _labels(model) | {
        "edges": model.links.tolist(),
        "couplings": couplings,
        "fields": fields,
    }


def _read_ising(record: Record) -> Model:
    nodes = _nodes(record)
    couplings = dict(zip(_edges(record["edges"], nodes), decode(record["couplings"]), strict=True))
    model = IsingModel(couplings, nodes=nodes, fields=decode(record["fields"]))
    model._set(states=read_states(_states(record, nodes), nodes, model.sizes))
    return model


def _write_noisy(model: NoisyTree) -> dict[str, object]:
    return {"of": _write(model.clean), "levels": encode_numbers(model.levels)}


def _read_noisy(record: Record) -> Model:
    if (tree := _read(record["of"]).markov_tree) is None:
        raise ValueError("only a tree can have noise")
    return tree.with_noise(decode(record["levels"]))


def _write_quantised(model: QuantisedTree) -> dict[str, object]:
    levels = [encode_numbers(x) if isinstance(x, Numbers) else x for x in model.levels]
    return {"of": _write(model.clean), "levels": levels}


def _read_quantised(record: Record) -> Model:
    tree = _read(record["of"]).as_gaussian_tree()
    return tree.quantised(dict(zip(tree.nodes, decode(record["levels"]), strict=True)))


def _write_incomplete(model: IncompleteModel) -> dict[str, object]:
    return {"of": _write(model.complete), "shares": encode_numbers(model.shares)}


def _read_incomplete(record: Record) -> Model:
    return _read(record["of"]).with_missing(decode(record["shares"]))


class ModelKind(NamedTuple):
    """The classes that one ``"kind"`` stands for, and how they are written and read."""

    classes: type | tuple[type, ...]
    write: Callable[[Any], dict[str, object]]
    read: Callable[[Record], Model]


_KINDS = {
    "Gaussian tree": ModelKind(GaussianTree, _write_gaussian_tree, _read_gaussian_tree),
    "discrete tree": ModelKind(DiscreteTree, _write_discrete_tree, _read_discrete_tree),
    "Gaussian": ModelKind(Gaussian, _write_gaussian, _read_gaussian),
    "joint table": ModelKind(JointTable, _write_table, _read_table),
    "Ising": ModelKind(IsingModel, _write_ising, _read_ising),
    "with noise": ModelKind((NoisyDiscreteTree, NoisyGaussianTree), _write_noisy, _read_noisy),
    "quantised": ModelKind(QuantisedTree, _write_quantised, _read_quantised),
    "with missing cells": ModelKind(IncompleteModel, _write_incomplete, _read_incomplete),
}
