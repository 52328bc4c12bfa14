"""Each module here is the command of its name, and defines the function `command`.

All of them are imported for `--help`, so they import nothing heavy at the top.
"""
