"""Makes a short process, such as a hook, start sooner. Nearly all of its time goes on imports.

Each short cut here gives way to Python's own route when it does not fit, so a wrong guess costs only time.
"""

import gc
import marshal
import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SOURCES = os.path.dirname(os.path.dirname(__file__))


def prepare() -> None:
    gc.set_threshold(100_000)
    sys.meta_path.insert(0, _OwnModules())
    _import_msgspec()


class _OwnModules:
    """Herma's modules are where their names say, so no folder need be listed and no other finder asked."""

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        if not name.startswith("herma."):
            return None
        stem = f"{_SOURCES}/{name.replace('.', '/')}"
        for path, folders in ((f"{stem}.py", None), (f"{stem}/__init__.py", [stem])):
            if os.access(path, os.R_OK):
                spec = ModuleSpec(name, loader := _Loader(name, path), origin=path)
                spec.submodule_search_locations, spec.has_location, spec.cached = folders, True, loader.cached
                return spec
        return None


class _Loader(SourceFileLoader):
    """Takes up-to-date bytecode (PEP 552) in a few system calls."""

    def __init__(self, name: str, path: str) -> None:
        super().__init__(name, path)
        folder, _, file = path.rpartition("/")
        self.cached = f"{folder}/__pycache__/{file[:-3]}.{sys.implementation.cache_tag}.pyc"

    def get_code(self, fullname: str) -> CodeType | None:
        try:
            source = os.stat(self.path)
            stamp = (int(source.st_mtime) << 32 | source.st_size << 64).to_bytes(12, "little")
            with open(self.cached, "rb", buffering=0) as file:
                data = file.read()
            if data.startswith(MAGIC_NUMBER + stamp):
                code: CodeType = marshal.loads(memoryview(data)[16:])
                return code
        except (OSError, OverflowError):
            pass
        return super().get_code(fullname)


class _Postponed(ModuleType):
    """Stands in for a module, and imports it as soon as anything is asked of it that was not foreseen."""

    def __getattr__(self, attribute: str) -> "Any":
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        self.step_aside()
        return getattr(import_module(self.__name__), attribute)

    def step_aside(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


def _import_msgspec() -> None:
    """It brings in modules that such a process seldom needs, at a fifth of its time. They load at their first use."""
    names = ("platform", *(f"msgspec.{name}" for name in ("_json_schema", "inspect", "toml", "yaml")))
    platform, schemas, *_ = postponed = [_Postponed(name) for name in names]
    vars(platform)["system"] = lambda: os.uname().sysname
    for name in ("schema", "schema_components"):
        vars(schemas)[name] = lambda *args, _name=name, **options: schemas.__getattr__(_name)(*args, **options)
    for module in postponed:
        sys.modules.setdefault(module.__name__, module)
    # None is how Python is told that a module is not there. To msgspec this one is optional.
    is_hidden = sys.modules.setdefault("typing_extensions", None) is None  # type: ignore[arg-type]
    try:
        import msgspec  # noqa: F401
    except ImportError:
        pass  # The next import of it, with nothing hidden, succeeds or says why not.
    finally:
        for module in postponed:
            module.step_aside()
        if is_hidden:
            del sys.modules["typing_extensions"]
