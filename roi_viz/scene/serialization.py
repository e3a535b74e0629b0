"""Scenes as JSON, with the standard library alone so that it also runs in Pyodide."""

import json
from base64 import b64encode
from dataclasses import is_dataclass
from typing import Any

import numpy as np


def serialize_json(value: object) -> str:
    """Return `value` as JSON.

    A dataclass becomes an object with its class name as `type`. An array becomes `{shape, base64}`, with uint8
    data if `is_uint8` and little-endian float32 data otherwise.
    """
    return _ENCODER.encode(value)


def _convert_value(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        is_uint8 = value.dtype == np.uint8
        data = (value if is_uint8 else value.astype("<f4")).tobytes()
        return {"shape": value.shape, "is_uint8": is_uint8, "base64": b64encode(data).decode()}
    if isinstance(value, np.generic):
        return value.item()
    if is_dataclass(value):
        # The viewer treats a missing field as empty, which halves the size of a frame.
        fields = {name: item for name, item in vars(value).items() if item is not None and not _is_empty_text(item)}
        return {"type": type(value).__name__, **fields}
    raise TypeError(f"A scene cannot contain a {type(value).__name__}.")


def _is_empty_text(value: object) -> bool:
    return type(value) is str and not value


_ENCODER = json.JSONEncoder(
    default=_convert_value, ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":")
)
