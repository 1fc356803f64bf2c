"""Calls a user's function on each Arrow batch that OrientStream sends.

Its arguments are the function's file and name. `frames.rs` describes what passes between the two.
"""

from __future__ import annotations

import sys

# The working directory comes first, where a user's `numbers.py` would be taken for Python's own.
if sys.path[0] == "":
    sys.path.pop(0)

import importlib.util
import os
import struct
import traceback
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import BinaryIO

try:
    import pyarrow as pa
    import pyarrow.compute  # a cast would load it later, with the user's folder on the path
except ImportError as missing:
    sys.exit(f"{missing}; install it with `{sys.executable} -m pip install pyarrow`")

HEADER = struct.Struct("<cQ")
BATCH, READY, RAISED = b"B", b"R", b"E"
MOST_FRAME_BYTES = 256 << 20

Function = Callable[[pa.RecordBatch], object]


def take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keeps the pipes for ourselves, so that the function may print."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, replies


def receive(requests: BinaryIO) -> pa.RecordBatchReader | None:
    header = requests.read(HEADER.size)
    if len(header) < HEADER.size:
        return None
    return pa.ipc.open_stream(requests.read(HEADER.unpack(header)[1]))


def send(replies: BinaryIO, kind: bytes, payload: bytes | pa.Buffer) -> None:
    replies.write(HEADER.pack(kind, len(payload)))
    replies.write(payload)
    replies.flush()


def load(path: Path, name: str) -> Function:
    sys.path.insert(0, str(path.parent))
    # A file that is named after a module in use must not displace it.
    module_name = f"_{path.stem}" if path.stem in sys.modules else path.stem
    loader = SourceFileLoader(module_name, str(path))
    spec = importlib.util.spec_from_loader(module_name, loader)
    if spec is None or not path.is_file():
        sys.exit(f"there is no file {path}")
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    function: Function | None = getattr(module, name, None)
    if not callable(function):
        sys.exit(f"{path.name} has no function `{name}`; define it, or name another with `function`")
    return function


def as_declared(result: object, schema: pa.Schema) -> pa.Table:
    """The columns of `result` that the manifest declares, with their types."""
    if result is None:
        return schema.empty_table()
    if isinstance(result, dict):
        table = pa.table({name: result[name] for name in schema.names if name in result})
        returned, is_empty = list(result), not result
    elif isinstance(result, (list, tuple)):
        raise TypeError("the function returned a list, and not a batch, a table or a dict of columns")
    else:
        table = pa.table(result)
        returned, is_empty = table.column_names, table.num_rows == 0
    if is_empty:
        return schema.empty_table()
    return pa.table([column_of(table, field, returned) for field in schema], schema=schema)


def column_of(table: pa.Table, field: pa.Field, returned: list[str]) -> pa.ChunkedArray:
    if field.name not in returned:
        raise LookupError(f"the result has no column `{field.name}`, only {returned}")
    try:
        return table[field.name].cast(field.type)
    except pa.ArrowException as error:
        raise TypeError(f"column `{field.name}` does not fit its declared type: {error}") from None


def encode(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    encoded = sink.getvalue()
    if encoded.size > MOST_FRAME_BYTES:
        raise OverflowError("the result is larger than 256MiB")
    return encoded


def describe(error: Exception, path: Path, shown: set[str]) -> str:
    """One line for a dead letter. The traceback is printed once for each kind of error and place."""
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    what = type(error).__name__ + (f" at {path.name}:{lines[-1]}" if lines else "")
    if lines and what not in shown:
        shown.add(what)
        traceback.print_exc()
    return f"{what}: {error}"[:1000]


def main() -> None:
    requests, replies = take_standard_streams()
    path, shown = Path(sys.argv[1]), set[str]()
    function = load(path, sys.argv[2])
    declared = receive(requests)
    if declared is None:
        return
    send(replies, READY, b"")
    while (request := receive(requests)) is not None:
        try:
            reply = encode(as_declared(function(request.read_next_batch()), declared.schema))
        except Exception as error:  # noqa: BLE001 (any error costs only the records that cause it)
            send(replies, RAISED, describe(error, path, shown).encode(errors="replace"))
        else:
            send(replies, BATCH, reply)


if __name__ == "__main__":
    main()
