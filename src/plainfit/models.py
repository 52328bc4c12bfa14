"""Models: a thin face over the fits of many groups."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from plainfit.displayed import Notes
from plainfit.errors import PlainfitError, in_quotes, listed
from plainfit.groups import tables
from plainfit.groups.fits import GroupFits
from plainfit.lazy import lazy
from plainfit.model import Model
from plainfit.tables import Table

if TYPE_CHECKING:
    from plainfit.present.document import Document


class _NoSuchGroup(PlainfitError, KeyError):
    """As a mapping must raise, in words that a KeyError would put in quotes."""

    def __str__(self) -> str:
        return str(PlainfitError(*self.args))


class Models(Mapping[Any, Model]):
    """A model for each group, by sorted key. Get them from `plainfit.fit_by`.

    A key is a value of the `by` column, or a tuple if there are several.
    """

    # A mapping's own would fit every group to compare it.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, fits: GroupFits) -> None:
        self._fits = fits

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on all that was dropped or assumed. `stats` has each group's own."""
        return Notes(tables.all_notes(self._fits))

    def coefficients(self, level: float = 0.95) -> pl.DataFrame:
        """The `by` columns, then `term, estimate, std_error, t, p_value, low, high`."""
        return tables.coefficient_table(self._fits, level)

    def stats(self) -> pl.DataFrame:
        """A row for each group: the `by` columns, the fields of a model's `stats`, and `note`."""
        return tables.stats_table(self._fits)

    def predict(
        self,
        new: Any,
        *,
        interval: str | None = "calibrated",
        level: float = 0.95,
        mean: bool = False,
    ) -> pl.DataFrame:
        """As `Model.predict`, each row by its group's model. With none, it is null, with a note."""
        from plainfit.groups.prediction import predict_groups
        from plainfit.predict.prediction import PredictOptions

        return Table(predict_groups(self._fits, new, PredictOptions(interval, level, mean)))

    def __getitem__(self, key: Any) -> Model:
        """The group's model, as `plainfit.fit` gives it for those rows alone."""
        if key not in self:
            raise _NoSuchGroup(
                f"There is no group {key!r} of {listed(list(self._fits.by.types))}.\n"
                f"The keys are {in_quotes(self, most=4)}."
            )
        return Model(self._fits.fit_of(self._places[key]))

    def __contains__(self, key: object) -> bool:
        try:
            return key in self._places
        except TypeError:  # a list
            return False

    def __iter__(self) -> Iterator[Any]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._fits.keys)

    def __repr__(self) -> str:
        return str(self._summary())

    def _repr_html_(self) -> str:
        return self._summary().html()

    def _summary(self) -> "Document":
        from plainfit.present.text.groups import groups_summary

        return groups_summary(self._fits)

    @lazy
    def _places(self) -> dict[Any, int]:
        shown = self._fits.shown
        keys = shown.rows() if shown.width > 1 else shown.to_series().to_list()
        return {key: at for at, key in enumerate(keys)}
