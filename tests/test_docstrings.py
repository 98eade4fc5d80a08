"""``help`` on a public name lists every parameter, and on a function also its result and a use."""

import importlib
import inspect
import pkgutil
import re
import typing

import exponents as ex
from exponents import strategies, symbolic
from exponents.models.model import Model
from exponents.results.tabular import Tabular

SECTION_TITLE = re.compile(r"^(\S.*)\n-{3,}$", re.MULTILINE)
PUBLIC = {
    name: getattr(module, name)
    for module in (ex, symbolic, strategies)
    for name in module.__all__
    if callable(getattr(module, name))
}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if not inspect.isclass(value)}
# These have no underscore because other layers of the package call them. The manual names none.
METHODS_FOR_OTHER_LAYERS = {
    # Conversions of a model, and of its labels to positions.
    *("as_discrete", "as_forest_model", "as_gaussian", "from_arrays", "projected_onto"),
    *("simplest", "with_clean", "with_fit", "link", "pair", "positions"),
    # What solvers, samplers and pictures ask of a model.
    *("gap_rounding", "plainly_ties", "least_resolved", "require_numeric", "require_table"),
    *("table_cells", "factors", "log_partition", "draw_codes", "sampled_states"),
    *("edge_parameters", "edge_strengths"),
    # Builders of results, and their text.
    *("point", "bracket", "estimate", "lower_bound", "upper_bound", "between", "from_logs"),
    *("of", "rounded", "statement"),
}


def sections(documented):
    _, *parts = SECTION_TITLE.split(inspect.getdoc(documented) or "")
    return dict(zip(parts[::2], parts[1::2], strict=True))


def listed_names(documented):
    """The entries under Parameters. A class may list its fields as Attributes, as may its bases."""
    is_class = inspect.isclass(documented)
    titles = ["Parameters", "Other Parameters", *(["Attributes"] if is_class else [])]
    sources = documented.__mro__ if is_class else [documented]
    text = "\n".join(sections(source).get(title, "") for source in sources for title in titles)
    entries = re.findall(r"^(\S[^:\n]*)", text, re.MULTILINE)
    return {name for entry in entries for name in re.findall(r"\w+", entry)}


def unlisted_parameters(documented):
    call = documented.__init__ if inspect.isclass(documented) else documented
    if not is_ours(call):  # Such as the constructor of an exception or of a SymPy function.
        return []
    listed = listed_names(documented) | {"self", "cls"}
    parameters = inspect.signature(call).parameters.values()
    return [each.name for each in parameters if not is_listed(each, listed)]


def is_listed(parameter, listed):
    """``**options: Unpack[Options]`` is also listed if each of the options is."""
    if parameter.name in listed:
        return True
    if typing.get_origin(parameter.annotation) is not typing.Unpack:
        return False
    (options,) = typing.get_args(parameter.annotation)
    return options.__annotations__.keys() <= listed


def missing_sections(function):
    return [title for title in ("Returns", "Examples") if title not in sections(function)]


def is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith("exponents.")


def with_subclasses(base):
    return [base, *(each for child in base.__subclasses__() for each in with_subclasses(child))]


def is_for_users(method_name):
    """A name that ends in ``_at`` takes positions of nodes, and users give labels."""
    is_hidden = method_name.startswith("_") or method_name.endswith("_at")
    return not is_hidden and method_name not in METHODS_FOR_OTHER_LAYERS


def public_methods():
    """Those of every model, result and table, named by the class that has them."""
    for module in pkgutil.walk_packages(ex.__path__, "exponents."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)  # So that every subclass exists.
    models = Model, ex.IsingEnsemble, ex.DiscriminativeTrees
    bases = *models, ex.Result, ex.Results, ex.Formula, ex.Table, Tabular
    classes = {each for base in bases for each in with_subclasses(base) if is_ours(each)}
    return {
        method.__qualname__: method
        for owner in classes
        for name, method in inspect.getmembers(owner, inspect.isroutine)
        if is_ours(method) and is_for_users(name)
    }


def faults(named, find):
    return {name: found for name, value in named.items() if (found := find(value))}


def test_functions_and_classes_list_their_parameters():
    assert {"chow_liu", "GaussianTree", "touching_rate", "flips"} <= PUBLIC.keys()
    assert faults(PUBLIC, unlisted_parameters) == {}


def test_methods_list_their_parameters():
    methods = public_methods()
    assert {"sample", "to_latex", "recovery"} <= {method.__name__ for method in methods.values()}
    assert faults(methods, unlisted_parameters) == {}


def test_functions_say_what_they_return_and_give_an_example():
    assert {"chow_liu", "touching_rate", "flips"} <= FUNCTIONS.keys()
    assert faults(FUNCTIONS, missing_sections) == {}


def test_a_parameter_counts_only_as_an_entry_under_parameters():
    def incomplete(model, n, *sizes, rng=None, digits=None, **options):
        """Draw with ``rng``.

        Parameters
        ----------
        model, n : object
            Also see digits.
        *sizes

        Returns
        -------
        options : dict
        """

    incomplete.__module__ = "exponents.example"
    assert unlisted_parameters(incomplete) == ["rng", "digits", "options"]
    assert missing_sections(incomplete) == ["Examples"]
