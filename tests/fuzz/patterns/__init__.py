"""Every public function of these modules is a pattern: it takes the builder, adds nodes and returns its result.

A pattern writes what a rule looks for, and through `g.near` what the rule must leave alone.
"""

import importlib
import inspect
import pkgutil

_MODULES = [
    importlib.import_module(f"{__name__}.{name}") for name in sorted(m.name for m in pkgutil.iter_modules(__path__))
]

PATTERNS = [
    function
    for module in _MODULES
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
]
