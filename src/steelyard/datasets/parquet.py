"""Parquet files, as rows of JSON values. It needs the `parquet` extra."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

from steelyard.core.errors import InputError
from steelyard.core.output import plain_json
from steelyard.datasets.table import Row
from steelyard.files import limits
from steelyard.files.text import fault, reading, require_file

_INSTALL = 'pip install "PATH/TO/steelyard[parquet]", or pip install "steelyard[parquet] @ git+URL".'


def read_parquet(path: Path) -> Iterator[Row]:
    """A row's number stands for its line."""
    require_file(path)
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise InputError(fault(path, None, f"is Parquet, which needs an extra: {_INSTALL}")) from None
    with reading(path), path.open("rb") as file:
        try:
            table = parquet.ParquetFile(file)
            if _is_too_large(file, table.metadata):
                most = f"{limits.TABLE_CELLS:,} values or {limits.megabytes(limits.FILE_BYTES)} once it is unpacked"
                raise InputError(
                    fault(path, None, f"holds more than {most}, which is the limit. Split it, or use JSONL.")
                )
            rows = table.read(use_threads=False).to_pylist(maps_as_pydicts="strict")
        except (pyarrow.ArrowException, OSError, ValueError, KeyError) as error:
            raise InputError(fault(path, None, f"cannot be read as Parquet: {error}")) from error
    for number, row in enumerate(rows, 1):
        fields = {}
        for column, value in row.items():
            try:
                fields[column] = plain_json(_with_floats(value))
            except (TypeError, ValueError) as error:
                message = f"the column `{column}` holds binary data, or another value that JSON cannot. Leave it out."
                raise InputError(fault(path, number, message)) from error
        yield Row(path, number, fields)


def _is_too_large(file: BinaryIO, about: Any) -> bool:
    """Whether it unpacks past the limits. Its own figures count a repeated text only once, so texts are measured."""
    from pyarrow import parquet

    groups = [about.row_group(number) for number in range(about.num_row_groups)]
    chunks = [(number, group.column(number)) for group in groups for number in range(group.num_columns)]
    if (
        sum(chunk.num_values for _, chunk in chunks) > limits.TABLE_CELLS
        or sum(group.total_byte_size for group in groups) > limits.FILE_BYTES
        or sum(chunk.num_values * about.schema.column(number).length for number, chunk in chunks) > limits.FILE_BYTES
    ):
        return True
    # Read as a dictionary, a repeated text stays one copy. Arrow cannot do that for texts that are stored as deltas.
    deltas = {number for number, chunk in chunks if any(name.startswith("DELTA") for name in chunk.encodings)}
    texts = {number for number, chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    packed = parquet.ParquetFile(file, read_dictionary=sorted(texts - deltas))
    size = 0
    for group in range(len(groups)):  # each has dictionaries of its own
        for batch in packed.iter_batches(16 if texts & deltas else 65_536, [group], use_threads=False):
            if (size := size + sum(map(_unpacked_bytes, batch.columns))) > limits.FILE_BYTES:
                return True
    return False


def _unpacked_bytes(array: Any) -> int:
    from pyarrow import compute, types

    if types.is_dictionary(array.type) and not types.is_primitive(array.type.value_type):
        return int(compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if types.is_struct(array.type):
        return sum(map(_unpacked_bytes, array.flatten()))
    return _unpacked_bytes(array.values) if types.is_nested(array.type) else int(array.nbytes)


def _with_floats(value: Any) -> Any:
    """A decimal would otherwise become text, and no longer equal the number in an answer."""
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_floats, value))
    if isinstance(value, bytes):  # it would otherwise be read as Base64
        raise TypeError("binary data")
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value
