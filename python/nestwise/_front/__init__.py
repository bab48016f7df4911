"""From Python's syntax tree and the values at hand to loop nests.

Statements run symbolically. What stays the same while they run is left to a generated Python function, the
*prelude*, which also tests all that the trace took for granted. The rest becomes stores in loops.
"""

# They fill the tables of `library`.
from . import numpy_computing, numpy_making, numpy_views, python_library  # noqa: F401
