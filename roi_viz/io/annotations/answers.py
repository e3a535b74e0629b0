"""Which files the answers `format`, `encoding`, `columns` and `decimal` apply to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from roi_viz.errors import InputError, quote_value
from roi_viz.io.annotations.options import MAX_SEPARATE_FILES, AmbiguousInputError, FileOptions, ReadOptions
from roi_viz.io.annotations.sources import SourceFile


def assign_answers(files: Sequence[SourceFile], options: ReadOptions) -> None:
    """Set `is_separate` and `options` of each of the text files `files`."""
    file_counts = Counter((file.source, file.suffix) for file in files)
    for file in files:
        file.is_separate = file_counts[file.source, file.suffix] <= MAX_SEPARATE_FILES
    if not options.answers:
        return
    values: dict[str, dict[str, str]] = {}
    for scope, option, value in options.answers:
        values.setdefault(scope, {})[option] = value
    common = values.get("", {})
    for file in files:
        source_names, file_names = _list_scopes(file)
        shared, own = (
            {option: value for name in names for option, value in values.get(name, {}).items()}
            for names in (source_names, file_names)
        )
        forced = {*own, *(common if len(files) == 1 else ())}
        if not options.overrides_detection and "columns" not in own and common.get("format") != "csv":
            forced.discard("columns")
        file.options = FileOptions(**(common | shared | own), forced=frozenset(forced))
    _keep_own_encodings([file for file in files if file.options.encoding and "encoding" not in file.options.forced])


def check_scopes(files: Sequence[SourceFile], options: ReadOptions) -> None:
    """Raise `InputError` for an answer that names none of `files`."""
    answers = [answer for answer in options.answers if answer.scope]
    known = {name for file in files if answers for names in _list_scopes(file) for name in names}
    for scope, option, _ in answers:
        if scope not in known:
            raise InputError(
                "{option} names {name}, which is none of the files.", option=option, name=quote_value(scope)
            )


def _list_scopes(file: SourceFile) -> tuple[list[str], list[str]]:
    """Return the names of the file's source and of the file, each with the most specific last."""
    source_names = [PurePath(file.source).name, str(PurePath(file.source)), file.source] if file.source else []
    return source_names, list(filter(None, (file.name, file.path, file.qualified_name)))


def _keep_own_encodings(files: Sequence[SourceFile]) -> None:
    """Remove a shared `encoding` from the files that declare theirs or are Unicode, whose labels it would garble."""
    groups: dict[object, dict[SourceFile, FileOptions]] = {}
    for file in files:
        # An export is judged as a whole: a short GBK label can be valid UTF-8 by chance.
        is_alone = file.is_separate or file.read_declared_encoding()
        groups.setdefault(file if is_alone else (file.source, file.suffix), {})[file] = file.options
        file.options = replace(file.options, encoding=None)
    for group in groups.values():
        try:
            for file in group:
                file.check_encoding(file.read_declared_encoding())
        except AmbiguousInputError, LookupError:
            for file, file_options in group.items():
                file.options = file_options
