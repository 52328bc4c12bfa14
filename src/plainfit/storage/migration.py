"""A file of format version 1, rewritten as version 2."""

import re

from plainfit.storage.columns import upgrade_columns
from plainfit.storage.fields import Damaged, Record
from plainfit.storage.profile import upgrade_profile
from plainfit.storage.std_errors import upgrade_errors

# Version 1 named the levels that only rows left out had.
_LOST_LEVELS = re.compile(r"(With the rows left out, .*? lost [\d,]+ levels?): .*", re.DOTALL)


def upgrade(file: Record) -> None:
    try:
        file["design"]["booleans_as_numbers"] = True
        file["notes"] = [_LOST_LEVELS.sub(r"\1.", note) for note in file["notes"]]
        upgrade_columns(file)
        upgrade_profile(file)
        upgrade_errors(file)
    except (LookupError, TypeError, AttributeError):
        raise Damaged("it lacks fields that version 1 has") from None
