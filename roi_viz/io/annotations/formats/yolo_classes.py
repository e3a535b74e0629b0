"""The files that describe a YOLO dataset: `data.yaml`, or a list of class names."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import yaml

from roi_viz import limits
from roi_viz.errors import InputError
from roi_viz.io.annotations.batches import ReadContext
from roi_viz.io.annotations.sources import SourceFile

CONFIG_SUFFIXES = (".yaml", ".yml")
CLASS_LIST_NAMES = ("classes.txt", "labels.txt", "predefined_classes.txt", "_darknet.labels")
MAX_CONFIG_BYTES = limits.MB


@dataclass(frozen=True, eq=False)
class DatasetConfig:
    class_names: dict[str, str] = field(default_factory=dict)  # by the class number as text
    keypoint_value_count: int | None = None  # the product of `kpt_shape`; 0 if a `data.yaml` has none


def is_config_file(file: SourceFile) -> bool:
    is_candidate = file.suffix in (*CONFIG_SUFFIXES, ".names") or file.base_name.lower() in CLASS_LIST_NAMES
    return is_candidate and file.byte_count <= MAX_CONFIG_BYTES


def group_by_config(file_indices: Sequence[int], context: ReadContext) -> list[tuple[DatasetConfig, list[int]]]:
    """Return the label files that share a layout, with the nearest configuration: in their directory, or above it."""
    candidates: dict[tuple[str, str], list[SourceFile]] = {}
    for file in sorted(filter(is_config_file, context.side_files), key=lambda file: file.base_name != "data.yaml"):
        candidates.setdefault((file.origin, file.directory), []).append(file)
    loaded = {location: _load_first_config(files, context) for location, files in candidates.items()}
    configs = {location: config for location, config in loaded.items() if config}
    # One configuration describes its origin wherever it is, as in Darknet's layout. One that came without label files
    # describes all that have none.
    labelled_origins = {context.files[index].origin for index in file_indices}
    own_configs: dict[str | None, list[DatasetConfig]] = {}
    for (origin, _), config in configs.items():
        own_configs.setdefault(origin if origin in labelled_origins else None, []).append(config)
    usable = {origin: own_configs.get(origin) or own_configs.get(None, []) for origin in labelled_origins}
    fallbacks = {origin: found[0] if len(found) == 1 else DatasetConfig() for origin, found in usable.items()}
    groups: dict[tuple[DatasetConfig, object], list[int]] = {}
    for file_index in file_indices:
        file = context.files[file_index]
        directory = file.directory
        while directory and (file.origin, directory) not in configs:
            directory = directory.rpartition("/")[0]
        config = configs.get((file.origin, directory)) or fallbacks[file.origin]
        dataset = file if file.is_separate and not file.container else (file.source, file.options.format)
        groups.setdefault((config, dataset), []).append(file_index)
    return [(config, indices) for (config, _), indices in groups.items()]


def _load_first_config(files: Sequence[SourceFile], context: ReadContext) -> DatasetConfig | None:
    for file in sorted(files, key=lambda file: file.suffix not in CONFIG_SUFFIXES):
        if config := _read_yaml(file) if file.suffix in CONFIG_SUFFIXES else _read_class_list(file):
            context.auxiliary_files.add(file)
            return config
    return None


def _read_class_list(file: SourceFile) -> DatasetConfig:
    with file.open_text() as text:
        names = [line.strip() for line in text.read().strip().split("\n")]
    return DatasetConfig({str(index): name for index, name in enumerate(names) if name})


def _read_yaml(file: SourceFile) -> DatasetConfig | None:
    """Return the `names` and `kpt_shape` of an Ultralytics dataset, or None for any other YAML file."""
    if "names" not in file.read_head():
        return None
    with file.open_text() as text:
        content = text.read()
    try:
        # This loader builds only strings, lists and dicts, so a class named `no` or `007` stays as it is written.
        document = yaml.load(content, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        if file.stem not in ("data", "dataset"):
            return None
        reason = " ".join(str(error).split())[:200]
        raise InputError("{name} is not valid YAML: {reason}", name=file.name, reason=reason) from error
    names = document.get("names") if isinstance(document, dict) else None
    if not isinstance(names, list | dict):
        return None
    items = names.items() if isinstance(names, dict) else enumerate(names)
    class_names = {str(key): name for key, name in items if isinstance(name, str)}
    match document.get("kpt_shape"):
        case [str(count), "2" | "3" as dimension] if count.isdecimal() and len(count) < 6:
            return DatasetConfig(class_names, int(count) * int(dimension))
    return DatasetConfig(class_names, 0)
