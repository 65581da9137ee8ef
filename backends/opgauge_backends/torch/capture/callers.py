"""Which module, and which line, makes a call.

The stack tells. Hooks would too, but they change what torch runs.
"""

import os
import sys
from types import FrameType
from weakref import WeakKeyDictionary

import torch

_NOT_THE_USERS = (os.path.dirname(torch.__file__) + os.sep, os.path.dirname(__file__) + os.sep)
_MODULE_CALL = torch.nn.Module._call_impl.__code__


class Callers:
    def __init__(self) -> None:
        self._names: WeakKeyDictionary[torch.nn.Module, str] = WeakKeyDictionary()

    def find(self) -> tuple[str, str]:
        """The innermost module's name, if there is one, and the nearest line outside torch."""
        here = sys._getframe(1)
        frame = _users_frame(here)
        line = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}" if frame else ""
        return self._module_at(here), line

    def _module_at(self, frame: FrameType | None) -> str:
        if not (frame := _module_call(frame)):
            return ""
        module = frame.f_locals["self"]
        if module not in self._names:
            outer = self._module_at(frame.f_back)  # which names all of that one's children
            if module not in self._names:
                self._name_tree(_owner(frame), outer)
                self._name_tree(module, outer)
        return self._names[module]

    def _name_tree(self, root: object, outer: str) -> None:
        """A module that is no other's child goes by its class."""
        if isinstance(root, torch.nn.Module) and root not in self._names:
            uncompiled = root._modules.get("_orig_mod", root)
            prefix = ".".join(filter(None, (outer, type(uncompiled).__name__)))
            for name, module in root.named_modules(prefix=prefix):
                self._names.setdefault(module, name.replace("._orig_mod", ""))


def innermost_module() -> torch.nn.Module | None:
    frame = _module_call(sys._getframe())
    return frame.f_locals["self"] if frame else None


def _module_call(frame: FrameType | None) -> FrameType | None:
    while frame and frame.f_code is not _MODULE_CALL:
        frame = frame.f_back
    return frame


def _users_frame(frame: FrameType | None) -> FrameType | None:
    while frame and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frame = frame.f_back
    return frame


def _owner(module_call: FrameType) -> object:
    """The object whose method calls a module, as a model does in a `training_step`."""
    frame = _users_frame(module_call)
    # Reading a frame's locals keeps them alive until it ends, so no others are read.
    is_method = frame and frame.f_code.co_varnames[:1] == ("self",)
    return frame.f_locals.get("self") if frame and is_method else None
