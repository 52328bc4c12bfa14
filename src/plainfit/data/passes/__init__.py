"""The one map-and-merge loop, and the runners that carry it out."""
