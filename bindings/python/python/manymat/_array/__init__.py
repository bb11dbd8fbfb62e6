"""The methods of `manymat.Array`, which follow NumPy's rules.

The class itself is in the extension module, and gets these methods when this package is
imported. Only those of `Conversions` download anything.
"""

from .._native import Array
from .arithmetic import Arithmetic
from .conversions import Conversions, asarray
from .indexing import Indexing
from .reductions import Reductions
from .views import Views

__all__ = ["Arithmetic", "Conversions", "Indexing", "Reductions", "Views", "asarray"]

for _methods in Arithmetic, Conversions, Indexing, Reductions, Views:
    for _name, _member in vars(_methods).items():
        if callable(_member) or isinstance(_member, property) or _name == "__hash__":
            setattr(Array, _name, _member)
