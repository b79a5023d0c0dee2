"""Whether a Python function does the same at every call, and on stand-ins as on numbers.

Running it a few times cannot show that: a counter may matter only after a thousand calls. So we
follow all that its code can reach. If that is plain data, code and mathematical libraries, and one
call leaves the data as they were, then the next call starts as this one did, and so on for ever.
This guards against mistakes. It is no sandbox.
"""

import builtins
import dis
import inspect
import numbers
import pickle
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from enum import Enum, EnumType
from functools import cached_property, lru_cache, partial
from importlib.util import find_spec
from itertools import pairwise, zip_longest
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple

from iqc_certify.base.errors import InputError

# Their functions return what their arguments determine, but for those that match OUTSIDE.
LIBRARIES = frozenset({
    "builtins", "math", "cmath", "operator", "fractions", "decimal", "numbers", "statistics",
    "functools", "itertools", "collections", "copy", "abc", "typing", "logging", "warnings",
    "numpy", "scipy", "sympy", "mpmath", "flint", "pandas",
})  # fmt: skip
OUTSIDE = re.compile(
    r"rand|\.stats\b|\.io\b|\.(open|input|load\w*|read_\w+|fromfile|genfromtxt|memmap|empty\w*"
    r"|datetime64|Timestamp|eval|exec|globals|vars|getattr|attrgetter|methodcaller|__import__)$"
)
TYPE_TESTS = re.compile(
    r"\.(isinstance|issubclass|type|hasattr|callable|dir|id|hash|is_|is_not|isscalar)$"
)
CONSTANTS = (type(None), numbers.Number, str, bytes, range, slice, Enum, EnumType)
CONTAINERS = (list, tuple, set, frozenset, deque)
# Special methods run without being named. These, which dataclasses add, compute no step.
_IDLE = re.compile(r"__(repr|hash|eq|lt|le|gt|ge|[sd]e[tl]attr|[gs]etstate|replace)__")
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_IN_PLACE = frozenset({"iadd", "isub", "imul", "itruediv"})


def changing(cause: str) -> InputError:
    return InputError(
        f"the update {cause}, so it may be one that changes from one call to the next. Every step "
        "must be the same: make what it remembers a state and its constants parameters. For steps "
        "that repeat, see `periodic`."
    )


def _inspecting(cause: str) -> InputError:
    return InputError(
        f"the update {cause}. It is traced on stand-ins for vectors and numbers, where that may "
        "come out differently: write the one case that is to be certified."
    )


class _Code(NamedTuple):
    """What compiled code mentions, the functions defined within it included."""

    globals: tuple[str, ...]
    imports: tuple[str, ...]
    attributes: frozenset[str]
    in_place: bool


@lru_cache(maxsize=1024)
def _read(code: CodeType) -> _Code:
    inner = [_read(value) for value in code.co_consts if isinstance(value, CodeType)]
    names = [name for part in inner for name in part.globals]
    imports = [name for part in inner for name in part.imports]
    attributes = {name for part in inner for name in part.attributes}
    in_place = any(part.in_place for part in inner)
    for before, this in pairwise(dis.get_instructions(code)):
        where = f"in {code.co_name}, line {this.positions and this.positions.lineno}"
        match this.opname:
            case "LOAD_GLOBAL" | "LOAD_NAME":
                names.append(this.argval)
            case "IMPORT_NAME":
                imports.append(this.argval)
            case "STORE_GLOBAL" | "DELETE_GLOBAL":
                raise changing(f"sets the global {this.argval} {where}")
            case "BINARY_OP":
                in_place = in_place or this.argrepr.endswith("=")
            case "IS_OP" if before.opname not in ("LOAD_CONST", "LOAD_ATTR"):
                raise _inspecting(f"tests identity with `is` {where}")
            case "MATCH_CLASS":
                raise _inspecting(f"tests a type {where}")
            case _ if this.opcode in dis.hasname:
                if this.argval in ("__class__", "__dict__"):
                    raise _inspecting(f"reads {this.argval} {where}")
                if not _IDLE.fullmatch(this.argval):
                    attributes.add(this.argval)
        if before.opname == "PUSH_EXC_INFO" and this.opname != "WITH_EXCEPT_START":
            raise _inspecting(f"catches errors with `try` {where}")
    in_place = in_place or not _IN_PLACE.isdisjoint([*names, *attributes])
    return _Code(tuple(dict.fromkeys(names)), tuple(imports), frozenset(attributes), in_place)


class Snapshot:
    """All that a function can reach, as it is now. What we cannot follow is refused."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.in_place = False  # whether any of its code has an update such as +=
        self._found: list[tuple[str, Any]] = []  # each value, with the name that led to it
        self._seen: set[int] = set()
        self._attributes: set[str] = set()  # those that any of its code names
        self._owners: list[tuple[str, Any, set[str]]] = []  # with the attributes followed so far
        self._visit(getattr(function, "__name__", "self"), function)
        count = 0
        while count < len(self._found):  # a method may name further attributes
            count = len(self._found)
            for name, owner, followed in self._owners:
                for attribute in sorted(self._attributes - followed):
                    followed.add(attribute)
                    self._visit_attribute(f"{name}.{attribute}", owner, attribute)

    def change_since(self, earlier: "Snapshot") -> str | None:
        """The name of a value that is not as it was."""
        for (name, old), (other, new) in zip_longest(
            earlier._found, self._found, fillvalue=("", object())
        ):
            if old is not new and not (type(old) is type(new) is bytes and old == new):
                return name or other
        return None

    def _visit(self, name: str, value: Any) -> None:
        self._found.append((name, value))
        if isinstance(value, CONSTANTS) or id(value) in self._seen:
            return
        self._seen.add(id(value))
        if (parts := _parts(value)) is not None:
            self._found.append((name, b"%d" % len(parts)))
            for part in parts:
                self._visit(name, part)
            if not _is_library(type(value).__module__):
                self._visit_object(name, value)
        elif isinstance(value, Iterator):
            raise changing(f"uses the iterator {name}")
        elif isinstance(value, ModuleType):
            self._owners.append((name, value, set()))
        elif isinstance(value, FunctionType) and not _is_library(_home(value)):
            self._visit_function(name, value)
        elif _is_library(_home(value)) and not isinstance(value, SimpleNamespace):
            self._visit_library(name, value)
        else:
            self._visit_object(name, value)

    def _visit_function(self, name: str, function: FunctionType) -> None:
        code = _read(function.__code__)
        self.in_place = self.in_place or code.in_place
        self._attributes |= code.attributes
        self._owners.append((name, function, set()))
        for key in code.globals:
            self._visit(key, function.__globals__.get(key, vars(builtins).get(key)))
        for module in code.imports:
            if not module or not find_spec(package := module.partition(".")[0]):
                raise changing(f"imports {module or 'a module'} in {name}, which we cannot follow")
            self._visit(package, __import__(module))
            self._visit(module, sys.modules[module])
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for key, cell in cells:
            if key != "__class__" and cell != CellType():  # neither for super(), nor empty
                self._visit(key, cell.cell_contents)
        for default in (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()):
            self._visit(f"a default argument of {name}", default)

    def _visit_library(self, name: str, value: Any) -> None:
        named = value if hasattr(value, "__name__") else type(value)
        title = f"{_home(value)}.{named.__name__}"
        if TYPE_TESTS.search(title):
            raise _inspecting(f"tests types or identity with {name}")
        if OUTSIDE.search(title):
            raise changing(f"uses {name}, whose values we cannot foresee")
        if hasattr(value, "__wrapped__"):
            self._visit(name, value.__wrapped__)
        elif named is not value and not _home(value).startswith(("logging", "typing")):
            try:  # an array, say
                self._found.append((name, pickle.dumps(value)))
            except (pickle.PicklingError, TypeError, AttributeError):
                raise changing(f"uses {name}, which we cannot look into") from None

    def _visit_object(self, name: str, value: Any) -> None:
        """An instance or a class."""
        self._owners.append((name, value, set()))
        classes = (value if isinstance(value, type) else type(value)).__mro__
        own = (cls for cls in classes if cls not in (object, SimpleNamespace, dict, *CONTAINERS))
        members = [member for cls in own for member in vars(cls).items()]
        if any(isinstance(m, MethodDescriptorType | WrapperDescriptorType) for _, m in members):
            raise changing(f"uses {name}, which we cannot look into")  # it is written in C
        for key, method in members:
            special = key.startswith("__") and isinstance(method, FunctionType)
            can_run = isinstance(value, type) or key not in _CONSTRUCTORS
            if special and can_run and not _IDLE.fullmatch(key):
                self._visit(f"{name}.{key}", method)

    def _visit_attribute(self, name: str, owner: Any, attribute: str) -> None:
        if isinstance(owner, ModuleType):  # some import their parts when asked
            self._visit(name, getattr(owner, attribute, None))
            return
        value = inspect.getattr_static(owner, attribute, None)
        if isinstance(value, MemberDescriptorType) and not isinstance(owner, type):  # a slot
            value = getattr(owner, attribute, None)
        if not inspect.isdatadescriptor(value) or isinstance(value, property):
            self._visit(name, value)
        for cls in (owner if isinstance(owner, type) else type(owner)).__mro__:
            if isinstance(inherited := vars(cls).get(attribute), FunctionType):  # for super()
                self._visit(name, inherited)


def _parts(value: Any) -> list[Any] | None:
    """What a container or a wrapper holds; None for anything else."""
    match value:
        case FunctionType():
            return None
        case dict() | MappingProxyType():
            return [*value.keys(), *value.values(), getattr(value, "default_factory", None)]
        case partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget, value.fset]
        case cached_property():
            return [value.func]
        case BuiltinFunctionType() | MethodWrapperType():
            return None if isinstance(value.__self__, ModuleType | None) else [value.__self__]
    if isinstance(value, CONTAINERS):
        return list(value)
    if _is_library(type(value).__module__) and str(getattr(value, "dtype", "")) == "object":
        return list(getattr(value, "flat", value))
    return None


def _home(value: Any) -> str:
    """The module that defines a function or a class, or else the class of a value."""
    if isinstance(value, FunctionType):
        return value.__globals__.get("__name__") or ""
    if isinstance(value, type | BuiltinFunctionType):
        return value.__module__ or ""
    return type(value).__module__


def _is_library(module: str) -> bool:
    return module.partition(".")[0].lstrip("_") in LIBRARIES
