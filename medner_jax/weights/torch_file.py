"""Reads `pytorch_model.bin`, zip or legacy, without PyTorch and without running anything in it.

The pickle is interpreted here, opcode by opcode, into plain data. No name in it is ever imported or called,
and every size in it is checked against the file's size before it is used.
"""

import math
import mmap
import pickletools
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

from medner_jax.errors import MednerError

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_MAX_PICKLE_BYTES = 16 * 2**20  # ChineseBERT-large's is under 100 kB.
_STORAGES: dict[str, np.dtype] = {
    "torch FloatStorage": np.dtype("<f4"),
    "torch DoubleStorage": np.dtype("<f8"),
    "torch HalfStorage": np.dtype("<f2"),
    "torch BFloat16Storage": np.dtype(jnp.bfloat16),
    "torch LongStorage": np.dtype("<i8"),
    "torch IntStorage": np.dtype("<i4"),
    "torch ByteStorage": np.dtype("u1"),
    "torch BoolStorage": np.dtype("?"),
}
_DICT, _TENSOR = "collections OrderedDict", "torch._utils _rebuild_tensor_v2"

_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE"}
_LITERALS |= {"BINSTRING", "SHORT_BINSTRING", "NONE"}
_EMPTY: dict[str, Callable[[], Any]] = {
    "EMPTY_DICT": dict,
    "EMPTY_LIST": list,
    "EMPTY_TUPLE": tuple,
    "NEWTRUE": lambda: True,
    "NEWFALSE": lambda: False,
}
_ITEMS_TAKEN = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2}


@dataclass(frozen=True)
class _Name:
    name: str


@dataclass(frozen=True)
class _Storage:
    key: str
    dtype: np.dtype


@dataclass(frozen=True)
class _Tensor:
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unreadable(Exception):
    """The file cannot be read. The message gives the reason, and is safe to show to the user."""


def read_torch_file(path: Path) -> dict[str, np.ndarray]:
    """Return the tensors of a saved state dict, as read-only arrays."""
    try:
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if content[:7] == b"version":
            raise _Unreadable("it is a Git LFS pointer; run `git lfs pull`")
        tensors, storages = _read_zip(path, len(content)) if content[:2] == b"PK" else _read_legacy(content)
        return {name: _view(tensor, storages[tensor.storage.key]) for name, tensor in tensors.items()}
    except _Unreadable as error:
        reason = str(error)
    except PermissionError:
        raise
    except Exception:  # Damage can surface as nearly any exception, in zipfile, pickletools or NumPy.
        reason = "it is cut short or damaged"
    raise MednerError(f"{path} is not a readable PyTorch checkpoint: {reason}. Download it again.")


def _read_zip(path: Path, file_size: int) -> tuple[dict[str, _Tensor], dict[str, Any]]:
    with zipfile.ZipFile(path) as archive:
        # PyTorch does not compress, so it cannot have written entries that add up to more than the file's size.
        if sum(entry.file_size for entry in archive.infolist()) > file_size:
            raise _Unreadable("its entries are larger than the file")
        (index,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        with archive.open(index) as pickle:
            tensors = _tensors(_unpickle(pickle, {}))
        keys = {tensor.storage.key for tensor in tensors.values()}
        return tensors, {key: archive.read(f"{index.removesuffix('.pkl')}/{key}") for key in keys}


def _read_legacy(content: mmap.mmap) -> tuple[dict[str, _Tensor], dict[str, Any]]:
    dtypes: dict[str, np.dtype] = {}
    if _unpickle(content, dtypes) != _LEGACY_MAGIC:
        raise _Unreadable("it does not begin as one")
    _protocol, _system, state, keys = (_unpickle(content, dtypes) for _ in range(4))
    storages, position = {}, content.tell()
    for key in keys:
        size = int.from_bytes(content[position : position + 8], "little") * dtypes[key].itemsize
        position += 8 + size
        if position > len(content):
            raise _Unreadable("it is cut short")
        storages[key] = memoryview(content)[position - size : position]
    return _tensors(state), storages


def _tensors(state: Any) -> dict[str, _Tensor]:
    if not isinstance(state, dict) or not all(isinstance(value, _Tensor) for value in state.values()):
        raise _Unreadable("it is not a flat state dict of tensors")
    return state


def _view(tensor: _Tensor, content: Any) -> np.ndarray:
    values = np.frombuffer(content, tensor.storage.dtype)
    if not all(type(number) is int and number >= 0 for number in (tensor.offset, *tensor.shape, *tensor.strides)):
        raise _Unreadable("a tensor has an impossible shape")
    steps = zip(tensor.shape, tensor.strides, strict=True)
    last = tensor.offset + sum(max(size - 1, 0) * stride for size, stride in steps)
    if math.prod(tensor.shape) > len(values) or (0 not in tensor.shape and last >= len(values)):
        raise _Unreadable("a tensor lies outside its storage")
    strides = [stride * values.itemsize for stride in tensor.strides]
    return np.lib.stride_tricks.as_strided(values[tensor.offset :], tensor.shape, strides, writeable=False)


def _unpickle(file: Any, dtypes: dict[str, np.dtype]) -> Any:
    """Interpret the next pickle in a file, and record each storage's dtype in `dtypes`."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}
    begun = file.tell()
    opcode: Any
    for opcode, argument, position in pickletools.genops(file):
        name = opcode.name
        if (position or 0) - begun > _MAX_PICKLE_BYTES:
            raise _Unreadable("its index is too large")
        if name in _LITERALS:
            stack.append(argument)
        elif name in _EMPTY:
            stack.append(_EMPTY[name]())
        elif name == "MARK":
            marks.append(len(stack))
        elif name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[argument or 0])
        elif name in _ITEMS_TAKEN or name in ("TUPLE", "APPENDS", "SETITEMS"):
            _collect(name, stack, len(stack) - _ITEMS_TAKEN[name] if name in _ITEMS_TAKEN else marks.pop())
        elif name == "GLOBAL":
            stack.append(_check_global(str(argument)))
        elif name == "STACK_GLOBAL":
            stack[-2:] = [_check_global(" ".join(stack[-2:]))]
        elif name == "BINPERSID":
            _, kind, key, *_ = stack.pop()
            stack.append(_Storage(_check_key(key), dtypes.setdefault(key, _STORAGES[kind.name])))
        elif name == "REDUCE":
            stack[-2:] = [_construct(*stack[-2:])]
        elif name == "BUILD":
            stack.pop()  # The state dict's `_metadata`.
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise _Unreadable(f"it uses the pickle instruction {name}, which weights do not need")
    return stack.pop()


def _collect(instruction: str, stack: list[Any], first: int) -> None:
    items = stack[first:]
    del stack[first:]
    if instruction.startswith("TUPLE"):
        stack.append(tuple(items))
    elif instruction.startswith("APPEND"):
        stack[-1].extend(items)
    else:
        stack[-1].update(zip(map(_check_key, items[::2]), items[1::2], strict=True))


def _check_key(key: Any) -> str:
    """Return the key, or raise if it is not a string. Hashing a deeply nested tuple can overflow the C stack."""
    if not isinstance(key, str):
        raise _Unreadable("it has a key that is not a name")
    return key


def _check_global(name: str) -> _Name:
    if name not in (_DICT, _TENSOR, *_STORAGES):
        raise _Unreadable(f"it names {name.replace(' ', '.')[:80]!r}, which is refused: only tensors are allowed")
    return _Name(name)


def _construct(callee: _Name, arguments: tuple) -> Any:
    if callee.name == _DICT:
        # Python 2 pickled an OrderedDict as a list of pairs.
        return {_check_key(key): value for key, value in (arguments[0] if arguments else ())}
    if callee.name != _TENSOR:
        raise _Unreadable("it calls a storage type")
    return _Tensor(*arguments[:4])
