"""For tests that change a saved model's fields."""

import json

from plainfit import storage


def opened(record):
    """Under a checksum that is right."""
    record = {key: value for key, value in record.items() if key != "sha256"}
    return storage.loads(json.dumps(record | {"sha256": storage.checksum(record)}))


def places(value, path=()):
    """Of a list, only the ends: the rest are like them."""
    if isinstance(value, dict | list) and value:
        for key in list(value) if isinstance(value, dict) else sorted({0, len(value) - 1}):
            yield (*path, key)
            yield from places(value[key], (*path, key))
