"""Scenes as JSON, with the standard library alone so that it also runs in Pyodide."""

import json
from base64 import b64encode
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from roi_viz.scene.rasters import Heatmap


def serialize_json(value: object) -> str:
    """Return `value` as JSON.

    A dataclass becomes an object with its class name as `type`. An array becomes Plotly's typed array
    `{dtype, shape, bdata}`, of uint8 or else of float32.
    """
    return _ENCODER.encode(value)


def _convert_value(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        dtype = "u1" if value.dtype == np.uint8 else "f4"
        data = b64encode(value.astype(dtype, copy=False).tobytes()).decode()
        return {"dtype": dtype, "shape": ",".join(map(str, value.shape)), "bdata": data}
    if isinstance(value, np.generic):
        return value.item()
    if is_dataclass(value):
        # The viewer treats a missing field as empty, which halves the size of a frame.
        fields = {name: item for name, item in vars(value).items() if not _is_omitted(item)}
        return {"type": type(value).__name__, **fields}
    raise TypeError(f"A scene cannot contain a {type(value).__name__}.")


def _is_omitted(value: object) -> bool:
    return value is None or type(value) is Heatmap or (type(value) is str and not value)


_ENCODER = json.JSONEncoder(
    default=_convert_value, ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":")
)
