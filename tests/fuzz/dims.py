"""Sizes in the generator: each graph is grown for a few bindings at once, so it needs no algebra.

A dim is an int when it is the same in every binding, else a Varying. In binding 0 the symbols differ and exceed 1.
"""

import operator
from dataclasses import dataclass

BINDINGS = 5


def _lifted(function):
    return (lambda self, other: each(function, self, other)), (lambda self, other: each(function, other, self))


@dataclass(frozen=True, slots=True)
class Varying:
    sizes: tuple

    __add__, __radd__ = _lifted(operator.add)
    __sub__, __rsub__ = _lifted(operator.sub)
    __mul__, __rmul__ = _lifted(operator.mul)
    __floordiv__, __rfloordiv__ = _lifted(lambda a, b: a // b if b else 0)
    __mod__, __rmod__ = _lifted(lambda a, b: a % b if b else 0)


def from_sizes(sizes):
    return sizes[0] if sizes.count(sizes[0]) == BINDINGS else Varying(tuple(sizes))


def sizes_of(dim):
    return dim.sizes if type(dim) is Varying else (dim,) * BINDINGS


def each(function, *dims):
    """Applies the function in every binding."""
    return from_sizes(tuple(map(function, *map(sizes_of, dims)))) if Varying in map(type, dims) else function(*dims)


def at(dim, binding=0):
    return dim.sizes[binding] if type(dim) is Varying else dim


def is_static(*dims):
    return Varying not in map(type, dims)


def replaced(shape, axis, *dims):
    """The shape with the dims, of which there may be none, in place of one axis."""
    axis %= len(shape)
    return (*shape[:axis], *dims, *shape[axis + 1 :])
