"""The blocks of a scene, and their layout in rows and columns. A block's `id` is unique in its scene."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import Any, Literal

from roi_viz.arrays import Box, Size
from roi_viz.scene.controls import Control
from roi_viz.scene.rasters import ImageLayer, Raster
from roi_viz.scene.shapes import Shape
from roi_viz.scene.text import Changes, RichText

type Ticks = Sequence[tuple[float, str]]  # position and text


@dataclass(frozen=True)
class DraggableBox:
    """A box that the pointer can draw, move and resize between (0, 0) and `size`."""

    parameter: str
    box: Box  # in panel units
    size: Size
    step: float = 1  # in panel units
    scale: float = 1  # the parameter's value is `(panel units - offset) * scale`
    offset: Box = (0, 0, 0, 0)


@dataclass(frozen=True, eq=False)
class Panel:
    """A figure made of a background and shapes. Plotly draws it at rest, and a canvas during a drag.

    The viewer gives the panels of a page the largest height at which the page fits the window.
    """

    id: str  # its drawing area gets the `data-testid` `roi-{id}`
    title: str
    view: Box  # the visible range, in panel units; keep its aspect ratio constant during a drag
    shapes: Sequence[Shape] = ()
    background: ImageLayer | Raster | None = None
    subtitle: RichText = ""
    description: str = ""  # the tooltip and accessible name
    plot_aspect: float = 0  # width / height of a plot, whose y runs up; 0 for square units with y running down
    x_ticks: Ticks = ()
    y_ticks: Ticks = ()
    x_label: str = ""
    weight: float = 1  # share of a row's width
    height: float = 1  # maximum height, relative to the page's other figures
    draggable: DraggableBox | None = None
    pointer: Literal["none", "click", "hover"] = "none"  # which events go to `Tab.resolve_point`
    key_changes: Mapping[str, Changes] = field(default_factory=dict)  # by `KeyboardEvent.key`
    zoom_parameter: str = ""  # set to the range that the user zooms to; without one, the viewer keeps the zoom
    is_zoomed: bool = False  # `view` comes from `zoom_parameter`
    double_click_changes: Changes | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    """A Plotly figure, as plain lists and dicts. It is not redrawn during a drag."""

    id: str
    title: str
    data: Sequence[Mapping[str, Any]]
    layout: Mapping[str, Any]
    subtitle: RichText = ""
    weight: float = 1
    height: float = 1


@dataclass(frozen=True)
class Paragraph:
    text: RichText
    role: Literal["body", "lead", "note", "heading", "warning", "success", "code"] = "body"
    test_id: str = ""


@dataclass(frozen=True, eq=False)
class Text:
    id: str
    paragraphs: Sequence[Paragraph]
    weight: float = 1
    min_lines: float = 0  # reserved, so that the layout does not move while the text changes


@dataclass(frozen=True, eq=False)
class TableRow:
    cells: Sequence[RichText | Control]
    changes: Changes | None = None  # applied on click
    is_previewed: bool = False  # also previewed under the pointer
    is_highlighted: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    id: str
    headings: Sequence[RichText]
    rows: Sequence[TableRow]
    title: str = ""
    weight: float = 1
    height: float = 0  # as `Panel.height`; the table scrolls past it. 0 for no limit


@dataclass(frozen=True)
class Bar:
    label: str
    fraction: float
    text: str


@dataclass(frozen=True, eq=False)
class Bars:
    """Labelled horizontal bars, such as class probabilities."""

    id: str  # gets the `data-testid` `roi-{id}`
    title: str
    bars: Sequence[Bar]
    subtitle: str = ""
    note: RichText = ""
    min_rows: int = 3
    is_pending: bool = False  # its optional input is still being computed
    weight: float = 1


@dataclass(frozen=True)
class PipelineNode:
    title: str
    shape: str  # of its output tensor
    is_highlighted: bool = False
    changes: Changes | None = None  # applied on click


@dataclass(frozen=True, eq=False)
class Pipeline:
    """A diagram of processing steps, joined by arrows."""

    id: str
    nodes: Sequence[PipelineNode]


@dataclass(frozen=True, eq=False)
class ProgressBar:
    id: str
    label: str
    fraction: float


@dataclass(frozen=True, eq=False)
class Retained:
    """In a preview, stands for the block with this id in the previous frame, which is too costly to build again."""

    id: str


@dataclass(frozen=True, eq=False)
class Menu:
    """A button that opens its children in a popover."""

    id: str
    label: str
    children: Sequence[Block]


@dataclass(frozen=True, eq=False)
class Group:
    """`row` becomes a column on a phone and `flow` is a row with arrows; `strip` never wraps; `toolbar` wraps."""

    layout: Literal["row", "flow", "strip", "column", "toolbar"]
    children: Sequence[Block]
    id: str = ""
    weight: float = 1
    is_below_fold: bool = False  # figures do not shrink to make room for it


type Block = Panel | Chart | Text | Table | Bars | Pipeline | ProgressBar | Retained | Menu | Group | Control


@dataclass(frozen=True, eq=False)
class Scene:
    body: Group
    notices: Sequence[str] = ()


def create_row(*children: Block | None, weight: float = 1) -> Group:
    """Return the children side by side. Children that are None are left out, here and below."""
    return Group("row", [child for child in children if child], weight=weight)


def create_column(*children: Block | None, weight: float = 1) -> Group:
    return Group("column", [child for child in children if child], weight=weight)


def create_toolbar(*children: Block | None, id: str = "") -> Group:
    return Group("toolbar", [child for child in children if child], id)


def create_strips(blocks: Sequence[Block], column_count: int) -> list[Group]:
    """Return `blocks` in strips of `column_count`. The last strip may be shorter."""
    return [Group("strip", row) for row in batched(blocks, column_count, strict=False)]


def iterate_blocks(block: Block) -> Iterator[Block]:
    """Yield `block` and all its descendants, in reading order."""
    yield block
    if isinstance(block, Group | Menu):
        for child in block.children:
            yield from iterate_blocks(child)


def filter_blocks(group: Group, block_ids: Collection[str]) -> Group:
    """Return `group` with only the named blocks, and the groups that contain them."""
    children: list[Block] = []
    for child in group.children:
        if child.id in block_ids:
            children.append(child)
        elif isinstance(child, Group) and (filtered := filter_blocks(child, block_ids)).children:
            children.append(filtered)
    return replace(group, children=children, is_below_fold=False)
