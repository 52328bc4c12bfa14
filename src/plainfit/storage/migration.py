"""A file of format version 1, rewritten as version 2."""

from plainfit.storage.columns import upgrade_columns
from plainfit.storage.fields import Damaged, Record
from plainfit.storage.profile import upgrade_profile
from plainfit.storage.std_errors import upgrade_errors


def upgrade(file: Record) -> None:
    try:
        file["design"]["booleans_as_numbers"] = True
        upgrade_columns(file)
        upgrade_profile(file)
        upgrade_errors(file)
    except (LookupError, TypeError, AttributeError):
        raise Damaged("it lacks fields that version 1 has") from None
