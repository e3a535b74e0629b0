"""Printable worksheets, one for each student, and their answer key. Each is one HTML file that needs no network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from random import Random
from typing import TYPE_CHECKING

from markupsafe import Markup

from roi_viz.i18n import get_language, gettext
from roi_viz.pages.by_hand import practice_state
from roi_viz.pages.inputs import Environment
from roi_viz.pages.state import AppState
from roi_viz.progress import raise_if_cancelled
from roi_viz.teaching.exercises.box_figure import BoxFigure
from roi_viz.teaching.exercises.catalog import KINDS, MAX_SEED, TOPICS, generate_exercise, get_exercise_kind
from roi_viz.teaching.exercises.exercise import Exercise

if TYPE_CHECKING:
    from roi_viz.resolvers.base import ResolverContext

CELL_SIZE = 28  # in SVG units, which print at one CSS pixel each
BOX_FIGURE_WIDTH = 280
_DOCUMENT = Markup(
    '<!doctype html><html lang="{language}"><head><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width"><title>{title}</title><style>{style}</style></head>'
    '<body><p class="screen-only">{note}</p>{body}</body></html>\n'
)


@dataclass(frozen=True)
class Assignment:
    """One sheet of `problem_count` problems of `topic` for each of `student_count` students."""

    seed: int
    student_count: int
    problem_count: int
    topic: str

    def derive_student_seeds(self) -> list[int]:
        """Return one seed for each sheet. A larger class keeps the earlier sheets."""
        # Consecutive seeds would let a student find a sheet's working in Practice, and overlap between classes.
        return Random(f"worksheet:{self.seed}").sample(range(MAX_SEED), self.student_count)

    def generate_problems(self, student_seed: int) -> list[tuple[str, Exercise]]:
        """Return the numbered title and the exercise of each problem on one sheet."""
        raise_if_cancelled()
        return [
            (
                f"{number}. {gettext(KINDS[get_exercise_kind(self.topic, number)].title)}",
                generate_exercise(student_seed, number, self.topic),
            )
            for number in range(1, self.problem_count + 1)
        ]


def render_worksheets(assignment: Assignment) -> str:
    """Return the students' sheets as HTML in the current language. They show no seed and no answer."""
    if set(TOPICS[assignment.topic].kinds).isdisjoint(TOPICS["detection"].kinds):
        title, sheet_title = gettext("RoI pooling worksheets"), gettext("RoI pooling: sheet {number}")
    else:
        title, sheet_title = gettext("Object detection worksheets"), gettext("Object detection: sheet {number}")
    sections = (
        Markup(
            '<section class="sheet"><header><h1>{title}</h1><span class="blank">{name}</span></header>{problems}'
            "</section>"
        ).format(
            title=sheet_title.format(number=number),
            name=gettext("Name:"),
            problems=_join_markup(_render_problem(number, *problem) for problem in assignment.generate_problems(seed)),
        )
        for number, seed in enumerate(assignment.derive_student_seeds(), start=1)
    )
    note = gettext("Print this file, or save it as PDF. Each student's sheet starts on a new page.")
    return _render_document(title, note, _join_markup(sections))


def render_answer_key(assignment: Assignment) -> str:
    """Return every sheet's answers and working as HTML in the current language."""
    title = gettext("Answer key for seed {seed}").format(seed=assignment.seed)
    sections = (
        Markup('<section class="key"><h2>{title}</h2><p class="note">{link}</p><table>{rows}</table></section>').format(
            title=gettext("Sheet {number}").format(number=number),
            link=gettext("The same problems in the app: {link}").format(
                link=f"/?page=hand&tab=practice&topic={assignment.topic}&seed={seed}"
            ),
            rows=_join_markup(_render_solution(*problem) for problem in assignment.generate_problems(seed)),
        )
        for number, seed in enumerate(assignment.derive_student_seeds(), start=1)
    )
    note = gettext("Keep this file and the seed from the students.")
    return _render_document(title, note, Markup("<h1>{}</h1>").format(title) + _join_markup(sections))


def export_worksheet(state: AppState, _context: ResolverContext, _environment: Environment) -> bytes:
    return render_worksheets(_get_assignment(state)).encode()


def export_answer_key(state: AppState, _context: ResolverContext, _environment: Environment) -> bytes:
    return render_answer_key(_get_assignment(state)).encode()


def _get_assignment(state: AppState) -> Assignment:
    return Assignment(
        state[practice_state.SEED],
        state[practice_state.STUDENT_COUNT],
        state[practice_state.PROBLEM_COUNT],
        practice_state.get_topic(state),
    )


def _render_document(title: str, note: str, body: Markup) -> str:
    style = Markup(files(__package__).joinpath("worksheet.css").read_text("utf-8"))
    return str(_DOCUMENT.format(language=get_language(), title=title, style=style, note=note, body=body))


def _render_problem(worksheet_number: int, title: str, exercise: Exercise) -> Markup:
    # The sheet's number is repeated, because its pages may be separated.
    return Markup(
        '<article><div><h2>{title} <span class="note">{sheet}</span></h2><p>{question}</p>{table}'
        '<p class="answer">{answer}</p></div>{figure}</article>'
    ).format(
        title=title,
        sheet=gettext("Sheet {number}").format(number=worksheet_number),
        question=exercise.question,
        answer=gettext("Answer: {answer}").format(
            answer=exercise.format_blank_answer("_" * (12 if len(exercise.answer_names) == 1 else 4))
        ),
        table=_render_table(exercise.table),
        figure=_render_boxes(exercise.box_figure) if exercise.box_figure else _render_map(exercise),
    )


def _render_solution(title: str, exercise: Exercise) -> Markup:
    return Markup("<tr><td>{title}<br><b>{answer}</b></td><td>{working}</td></tr>").format(
        title=title, answer=exercise.format_answer(), working=Markup("<br>").join(exercise.working)
    )


def _render_table(rows: Sequence[Sequence[str]]) -> Markup:
    if not rows:
        return Markup()
    cells = (_join_markup(Markup("<td>{}</td>").format(cell) for cell in row) for row in rows)
    return Markup('<table class="given">{}</table>').format(_join_markup(map(Markup("<tr>{}</tr>").format, cells)))


def _render_boxes(figure: BoxFigure) -> Markup:
    """Return the boxes that the question gives, in black and white, on their grid."""
    height, width = figure.size
    scale, (x_ticks, y_ticks) = BOX_FIGURE_WIDTH / width, figure.list_ticks()
    text = Markup('<text class="{}" x="{:g}" y="{:g}">{}</text>')
    grid = "".join("M{:g} {:g}L{:g} {:g}".format(*segment) for segment in figure.compute_grid_segments() * scale)
    shapes = [Markup('<path class="grid" d="{}"/>').format(grid)]
    shapes += [text.format("index", x * scale, -14, x) for x in x_ticks]
    shapes += [text.format("index", -18, y * scale, y) for y in y_ticks]
    boxes = [box for box in figure.boxes if not box.is_answer]
    for box in boxes:
        x1, y1, x2, y2 = box.corners * scale
        rectangle = Markup('<rect class="{}" x="{:g}" y="{:g}" width="{:g}" height="{:g}"/>')
        shapes.append(rectangle.format("reference" if box.is_reference else "", x1, y1, x2 - x1, y2 - y1))
    shapes += [text.format("label", *box.label_position * scale, box.label) for box in boxes]
    return Markup(
        '<figure><svg role="img" aria-label="{label}" viewBox="-30 -22 {width} {height:g}" width="{width}">{shapes}'
        '</svg><figcaption class="note">{caption}</figcaption></figure>'
    ).format(
        label=gettext("The boxes"),
        width=BOX_FIGURE_WIDTH + 44,
        height=height * scale + 32,
        shapes=_join_markup(shapes),
        caption=figure.caption,
    )


def _render_map(exercise: Exercise) -> Markup:
    """Return the map in black and white, with its row and column numbers and the box or the sample."""
    if exercise.roi is None or exercise.figure == "box":
        return Markup()
    plane = exercise.roi.plane
    height, width = plane.shape
    x1, y1, x2, y2 = exercise.roi.box
    shapes = [_render_text("index", column, -0.85, column) for column in range(width)]
    for row, values in enumerate(plane.tolist()):
        shapes.append(_render_text("index", -0.85, row, row))
        shapes += [_render_text("", column, row, f"{value:g}") for column, value in enumerate(values)]
    lines = [f"M0 {row * CELL_SIZE}h{width * CELL_SIZE}" for row in range(height + 1)]
    lines += [f"M{column * CELL_SIZE} 0v{height * CELL_SIZE}" for column in range(width + 1)]
    shapes.append(Markup('<path class="grid" d="{}"/>').format("".join(lines)))
    if exercise.figure != "sample":
        # Both corners are inclusive, so the outline runs around the last row and column.
        rectangle = _convert_to_pixels((x1, y1, x2 - x1 + 1, y2 - y1 + 1))
        shapes.append(Markup('<rect x="{}" y="{}" width="{}" height="{}"/>').format(*rectangle))
    return Markup('<svg role="img" aria-label="{label}" viewBox="{} {} {} {}" width="{size}">{shapes}</svg>').format(
        *_convert_to_pixels((-0.75, -0.75, width + 1, height + 1)),
        size=(width + 1) * CELL_SIZE,
        label=gettext("Feature map"),
        shapes=_join_markup(shapes),
    )


def _render_text(css_class: str, column: float, row: float, text: object) -> Markup:
    return Markup('<text class="{}" x="{}" y="{}">{}</text>').format(
        css_class, *_convert_to_pixels((column + 0.5, row + 0.5)), text
    )


def _convert_to_pixels(lengths: Sequence[float]) -> list[int]:
    return [round(length * CELL_SIZE) for length in lengths]


def _join_markup(fragments: Iterable[Markup]) -> Markup:
    return Markup().join(fragments)
