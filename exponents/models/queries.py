"""Sampling, scoring and filling in rows of data: the public calls around a model."""

import abc
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array, Scalar
from exponents.models.arguments import read_rng
from exponents.models.distribution import Distribution
from exponents.models.state_codes import mark_codes
from exponents.runtime.checks import whole_number, within_memory
from exponents.runtime.workers import limits_blas

if TYPE_CHECKING:
    import pandas

    from exponents.models.inference import Inference
    from exponents.models.model import Seed

Rows = TypeVar("Rows")
#: The states of some discrete nodes, or the values of some Gaussian ones.
Given = Mapping[Node, Hashable]

# A sample is held twice while it is put in order, at eight bytes a cell.
_BYTES_PER_CELL = 16


class ModelQueries(Distribution):
    """The methods of `Model` that draw or take rows of data."""

    @abc.abstractmethod
    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        """``n`` rows of values or state codes over all nodes, hidden ones included."""

    @abc.abstractmethod
    def inference(self) -> "Inference":
        """The algorithms that condition this model on evidence."""

    @cached_property
    def _inference(self) -> "Inference":
        return self.inference()

    def draw_codes(self, n: int, rng: np.random.Generator) -> Array:
        """``n`` rows of values or state codes over all nodes, for the other layers."""
        return self._draw(n, rng)

    def _for_users(self, rows: Array) -> Array:
        """Freshly drawn codes, as the numbers that `sample` returns. It may overwrite them."""
        return rows

    def sampled_states(self, size: int) -> tuple[int, ...]:
        """The numbers that stand for the states of a node in the array from `sample`."""
        return tuple(self._for_users(np.arange(size)[:, None]).ravel().tolist())

    @overload
    def sample(
        self, n: int, given: object = None, frame: Literal[False] = False, *, rng: "Seed" = None
    ) -> Array: ...

    @overload
    def sample(
        self, n: int, given: object = None, *, frame: Literal[True], rng: "Seed" = None
    ) -> "pandas.DataFrame": ...

    @limits_blas
    def sample(
        self, n: int, given: object = None, frame: bool = False, *, rng: "Seed" = None
    ) -> "Array | pandas.DataFrame":
        """Draw independent rows, with one column for each observed node.

        Parameters
        ----------
        n : int
            The number of rows.
        given : dict or table, optional
            The states or values of some nodes; the others are drawn given these. With a table of
            ``n`` rows, each row's gaps are drawn given its other cells.
        frame : bool, optional
            Return a data frame of state labels.
        rng : int or numpy.random.Generator, optional

        Returns
        -------
        ndarray or pandas.DataFrame
            The array of a discrete model holds codes, which count from 0 along ``states``.

        Examples
        --------
        >>> import exponents as ex
        >>> ex.GaussianTree.chain([0.5, 0.6]).sample(4, rng=0).shape
        (4, 3)
        >>> weather = ex.DiscreteTree(
        ...     {"sky": [0.7, 0.3]},
        ...     {("sky", "lawn"): [[0.8, 0.2], [0, 1]]},
        ...     states={"sky": ["sun", "rain"], "lawn": ["dry", "wet"]},
        ... )
        >>> weather.sample(2, given={"lawn": "dry"}, frame=True)
           sky lawn
        0  sun  dry
        1  sun  dry
        """
        self.require_numeric("sampling")
        n, generator = whole_number(n, "n"), read_rng(rng)
        if not isinstance(frame, bool | np.bool_):
            raise TypeError(f"frame must be True or False, not {type(frame).__name__}")
        within_memory(n * len(self.nodes) * _BYTES_PER_CELL, "this sample")
        rows, lost = self._draw_rows(n, given, generator)
        if self.hidden:
            kept = self.positions(self.observed)
            rows, lost = rows[:, kept], None if lost is None else lost[:, kept]
        if frame:
            from exponents.models.frames import labelled_frame

            table = labelled_frame(self, rows)
            return table if lost is None else table.mask(lost)
        rows = self._for_users(rows)
        if lost is not None:
            rows = np.where(lost, np.nan, rows)
        return mark_codes(rows) if self._codes_look_like_labels else rows

    def _draw_rows(
        self, n: int, given: object, rng: np.random.Generator
    ) -> tuple[Array, Array | None]:
        """Rows over all the nodes, and the cells that go missing; a given cell never does."""
        if given is None:
            return self._draw(n, rng), self._lost_cells(n, rng)
        from exponents.models.evidence import read_given
        from exponents.models.inference import unseen

        evidence = read_given(self, given)
        if len(evidence) not in (1, n):
            raise ValueError(f"given has {len(evidence):,} rows, so n must be that, not {n:,}")
        rows, lost = (
            self._inference.draw(evidence, n // len(evidence), rng),
            self._lost_cells(n, rng),
        )
        return rows, None if lost is None else lost & unseen(evidence)

    def _lost_cells(self, n: int, rng: np.random.Generator) -> Array | None:
        """A mask of the cells that ``n`` rows lack, if they can lack any."""
        return None

    @cached_property
    def _codes_look_like_labels(self) -> bool:
        """Whether a sampled number, such as the code 1 of ``(1, 2)``, could name another state."""
        for labels in set(self.states.values()):
            numbers = self.sampled_states(len(labels))
            if any(hasattr(label, "closed") for label in labels):  # A bin holds any number.
                return True
            if any(a in numbers and a != b for a, b in zip(labels, numbers, strict=True)):
                return True
        return False

    @limits_blas
    def log_likelihood(self, data: "ArrayLike | pandas.DataFrame | Given") -> Array:
        """The log-likelihood of each row, with its gaps and any hidden nodes summed out.

        Parameters
        ----------
        data : data frame, 2-D array or one row
            A frame's columns are matched by name, and hold labels. An array has one column for
            each observed node.

        Returns
        -------
        ndarray
            The natural logarithm of each row's probability, or of its density.

        Examples
        --------
        >>> import exponents as ex, numpy as np
        >>> np.exp(ex.DiscreteTree.chain([0.1, 0.2]).log_likelihood([[0, None, 1]]))
        array([0.13])
        """
        from exponents.models.evidence import read_evidence

        self.require_numeric("a likelihood")
        return self._inference.log_likelihoods(read_evidence(self, data))

    @limits_blas
    def marginal(self, node: Node, given: Given | None = None) -> Array | tuple[Scalar, Scalar]:
        """The distribution of one node given the states or values of others.

        Parameters
        ----------
        node : node
        given : dict, optional

        Returns
        -------
        ndarray or tuple
            The probability of each state, or for a Gaussian node its mean and variance.

        Examples
        --------
        >>> import exponents as ex
        >>> ex.DiscreteTree.chain([0.1, 0.2]).marginal(0, given={2: 1})
        array([0.26, 0.74])
        >>> ex.GaussianTree.chain([0.5]).marginal(0, given={1: 2.0})
        (1.0, 0.75)
        """
        from exponents.models.evidence import evidence_row

        [position] = self.positions([node])
        if self.symbolic and (given is None or given == {}):
            return self._symbolic_marginal(position)
        self.require_numeric("a marginal given evidence")
        return self._inference.marginal(
            evidence_row(self, {} if given is None else given), position
        )

    def _symbolic_marginal(self, position: int) -> Array | tuple[Scalar, Scalar]:
        return self.joint_at([position], self.arithmetic)

    @limits_blas
    def impute(self, data: Rows) -> Rows:
        """Fill each gap with its best guess given the rest of its row.

        A discrete cell gets its most probable state, which makes the fewest wrong cells on
        average. A Gaussian cell gets its conditional mean, and a measurement that was cut into
        bins the median of its most probable bin.

        Parameters
        ----------
        data : data frame, 2-D array or one row
            As for `log_likelihood`. A column named after a hidden node is filled too.

        Returns
        -------
        data frame, array or row
            A copy, with the same index, columns and types, in which only the gaps differ. In a
            column of integers a mean is rounded.

        See Also
        --------
        most_probable : Fills the gaps of each row jointly.
        sample : Fills them at random.

        Examples
        --------
        >>> import exponents as ex, pandas as pd
        >>> tree = ex.GaussianTree({("a", "b"): 0.5})
        >>> tree.impute(pd.DataFrame({"a": [2.0, None], "b": [None, -1.0]}, index=["x", "y"]))
             a    b
        x  2.0  1.0
        y -0.5 -1.0
        """
        from exponents.models.frames import filled

        self.require_numeric("imputing")
        return filled(self, data, self._inference.best_guesses)

    @overload
    def most_probable(self, given: Given | None = None) -> dict[Node, Hashable]: ...

    @overload
    def most_probable(self, given: Rows) -> Rows: ...

    @limits_blas
    def most_probable(self, given: object = None) -> object:
        """The most probable states of all the nodes together, hidden ones included.

        Parameters
        ----------
        given : dict or table, optional
            The states or values of some nodes, or a table whose rows are completed one by one.

        Returns
        -------
        dict or table
            Maps every node to its state, or a Gaussian node to its value. A table comes back as
            from `impute`. Where several answers are equally probable, it is one of them.

        Examples
        --------
        >>> import exponents as ex
        >>> ex.DiscreteTree.chain([0.1, 0.8]).most_probable(given={0: 1})
        {0: 1, 1: 1, 2: 0}
        """
        from exponents.models.evidence import evidence_row, is_assignment
        from exponents.models.frames import filled

        self.require_numeric("the most probable states")
        if not (given is None or is_assignment(given)):
            return filled(self, given, self._inference.modes)
        [row] = self._inference.modes(evidence_row(self, {} if given is None else given)).tolist()
        cells = zip(self.nodes, row, strict=True)
        return (
            dict(cells) if self.is_gaussian else {node: self.states[node][x] for node, x in cells}
        )
