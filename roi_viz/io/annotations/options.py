"""The options that settle how a file is read, and the error that asks for one. Needs only the standard library."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from roi_viz.arrays import Size
from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.i18n import gettext, mark_message

type OptionName = Literal["format", "encoding", "columns", "decimal", "picture_size", "strict"]

FILE_OPTION_NAMES = ("format", "encoding", "columns", "decimal")
# A larger number of files with one suffix in one source is one tool's export, and shares its layout and encoding.
MAX_SEPARATE_FILES = 10

READER_TITLES = {
    "coco": "COCO JSON",
    "voc": "Pascal VOC XML",
    "yolo": "YOLO",
    "labelme": "LabelMe",
    "cvat": "CVAT XML",
    "label_studio": "Label Studio JSON",
    "kitti": "KITTI",
    "dota": "DOTA",
    "huggingface": "Hugging Face JSON Lines",
    "ultralytics": "Ultralytics NDJSON",
    "via": "VIA",
    "createml": "CreateML JSON",
    "bdd100k": "BDD100K JSON",
    "csv": "CSV",
}
# The name of a layout starts with the name of its reader.
LAYOUT_TITLES = {
    "yolo_box": mark_message("YOLO: class, box, then score and track id"),
    "yolo_score_first": mark_message("YOLO: class, score, box"),
    "yolo_pose": mark_message("YOLO: class, box, keypoints"),
    "yolo_polygon": mark_message("YOLO: class, polygon, then score"),
    "yolo_polygon_track": mark_message("YOLO: class, polygon, then score and track id"),
    "coco_normalized": mark_message("COCO: bbox in normalized coordinates"),
    "coco_xyxy": mark_message("COCO: bbox as x1, y1, x2, y2"),
    "coco_cxcywh": mark_message("COCO: bbox as center and size"),
    "voc_zero_based": mark_message("Pascal VOC: 0-based corners"),
    "voc_one_based": mark_message("Pascal VOC: 1-based corners"),
    "huggingface_normalized": mark_message("Hugging Face: bbox in normalized coordinates"),
    "huggingface_xyxy": mark_message("Hugging Face: bbox as x1, y1, x2, y2"),
    "huggingface_cxcywh": mark_message("Hugging Face: bbox as center and size"),
    "csv_xywh": mark_message("CSV: bbox as x, y, width, height"),
    "csv_xyxy": mark_message("CSV: bbox as x1, y1, x2, y2"),
    "csv_cxcywh": mark_message("CSV: bbox as center and size"),
}
FORMAT_TITLES = READER_TITLES | LAYOUT_TITLES
# Any text codec of Python is accepted. These are the ones that are offered.
ENCODING_TITLES = {
    "utf-8": "UTF-8",
    "gb18030": mark_message("Simplified Chinese (GBK)"),
    "big5": mark_message("Traditional Chinese (Big5)"),
    "cp932": mark_message("Japanese (Shift JIS)"),
    "cp949": mark_message("Korean (EUC-KR)"),
    "cp1252": mark_message("Western (Windows-1252)"),
    "cp1250": mark_message("Central European (Windows-1250)"),
    "cp1251": mark_message("Cyrillic (Windows-1251)"),
}
MAX_PREVIEW_LINES = 5
MAX_PREVIEW_LENGTH = 160

_MESSAGES: dict[OptionName, str] = {
    "format": mark_message("{cause} Set format= (--format) to one of: {choices}."),
    "encoding": mark_message("{cause} Set encoding= (--encoding) to the file's encoding, such as: {choices}."),
    "columns": mark_message('{cause} Name the columns in order with columns= (--columns), as in "label,x1,y1,x2,y2".'),
    "decimal": mark_message('{cause} Set decimal= (--decimal) to "." or ",".'),
    "picture_size": mark_message(
        "{cause} Add the images, or give their height and width with picture_size= (--picture-size)."
    ),
    "strict": mark_message("{cause} Correct the file."),
}


class Answer(NamedTuple):
    """The value of one of `FILE_OPTION_NAMES`."""

    scope: str  # the name of a file or of its source; empty for all files
    option: str
    value: str


@dataclass(frozen=True)
class ReadOptions:
    """The keyword arguments of `load_boxes`, which documents them.

    Attributes:
        overrides_detection: an answer that names no file may replace a detected header or format.
    """

    picture_size: Size | None = None
    strict: bool = True
    answers: tuple[Answer, ...] = ()
    overrides_detection: bool = True


@dataclass(frozen=True)
class FileOptions:
    """The answers that apply to one file.

    Attributes:
        forced: the options that were given for this file alone. The others yield to the file's content.
    """

    format: str | None = None
    encoding: str | None = None
    columns: str | None = None
    decimal: str | None = None
    forced: frozenset[str] = frozenset()

    @property
    def reader_name(self) -> str | None:
        """The key of `READER_TITLES` that `format` selects."""
        return self.format.partition("_")[0] if self.format and self.format in LAYOUT_TITLES else self.format

    def get_layout(self, reader_name: str) -> str | None:
        """Return `format` if it is a layout of that reader."""
        return self.format if self.format in LAYOUT_TITLES and self.reader_name == reader_name else None


class AmbiguousInputError(InputError):
    """A file whose reading depends on an option that was not given, or was given wrongly.

    Attributes:
        cause: the message without the remedy. The app shows it beside the option's control.
        option: the keyword argument of `load_boxes` that settles the reading.
        choices: the values of that option that may apply.
        preview: the rows in question.
        scopes: the `Answer.scope` that settles it; or one for each of `choices`.
        has_other_files: the message then shows how to answer for this file alone.
    """

    def __init__(
        self,
        cause: InputError,
        option: OptionName,
        choices: Sequence[str] = (),
        preview: Sequence[str] = (),
        scopes: Sequence[str] = ("",),
    ) -> None:
        super().__init__(_MESSAGES[option], cause=cause, choices=", ".join(choices))
        self.args = (cause, option, choices, preview, scopes)  # pickle and copy call the constructor with these
        self.cause = cause
        self.option = option
        self.choices = tuple(choices)
        self.preview = tuple(line[:MAX_PREVIEW_LENGTH] for line in preview)
        self.scopes = tuple(scopes)
        self.has_other_files = False

    def __str__(self) -> str:
        if not (self.has_other_files and self.option in FILE_OPTION_NAMES and len(self.scopes) == 1 and self.scopes[0]):
            return super().__str__()
        template = gettext("{message} For {name} alone, pass {option}={mapping} (--{option} {name}=…).")
        name = self.scopes[0]
        return template.format(message=super().__str__(), name=name, option=self.option, mapping=f"{{{name!r}: …}}")


class ImplausibleBoxesError(AmbiguousInputError):
    """Boxes that suggest a wrong reading. Besides `option`, `strict=False` lets them pass."""

    def __str__(self) -> str:
        template = gettext("{message} If the boxes are right as they are, pass strict=False (--no-strict).")
        return template.format(message=super().__str__())


def create_answer(scope: str, option: str, value: object) -> Answer:
    """Return a validated answer. `option` is one of `FILE_OPTION_NAMES`."""
    if option == "encoding":
        return Answer(scope, option, validate_encoding(value))
    if option != "columns":
        get_choice(FORMAT_TITLES if option == "format" else dict.fromkeys(".,", ""), value, option)
    if not isinstance(value, str):
        raise InputError("columns must be a string such as 'label,x1,y1,x2,y2', not {value}.", value=quote_value(value))
    return Answer(scope, option, value)


def validate_encoding(name: object) -> str:
    """Return Python's standard name for a text encoding."""
    try:
        b"text".decode(str(name), "replace")  # refuses codecs that are not for text, such as "zip"
    except (LookupError, ValueError) as error:
        raise InputError(
            "Unknown encoding {value}. Use one such as: {choices}.",
            value=quote_value(name),
            choices=", ".join(ENCODING_TITLES),
        ) from error
    return codecs.lookup(str(name)).name
