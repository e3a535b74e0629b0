"""Size limits. Input past a limit is refused before any work is done."""

from roi_viz.errors import InputError

MB = 2**20

MAX_IMAGE_BYTES = 50 * MB
MAX_IMAGE_PIXELS = 120_000_000
MAX_IMAGE_SAMPLE_BYTES = 1024 * MB
MAX_INPUT_SIDE = 2048
MAX_APP_GRID = 32
MAX_FEATURE_BYTES = 256 * MB
MAX_ANNOTATION_BYTES = 500 * MB
MAX_BOX_COUNT = 5_000_000
MAX_ANNOTATION_FILES = 1_000_000
MAX_PIXEL_COORDINATE = 1e6
MAX_CUSTOM_LAYERS = 300
MAX_MATRIX_SIDE = 16
MAX_MATRIX_CHANNELS = 3
MAX_WORKSHEET_STUDENTS = 300
MAX_WORKSHEET_PROBLEMS = 24

MAX_ABLATION_SEEDS = 100
MAX_ABLATION_IMAGES = 240
DEFAULT_MEMORY_BUDGET_BYTES = 2048 * MB
MIN_MEMORY_BUDGET_BYTES = 128 * MB
MAX_VISITOR_COUNT = 5000
MAX_LINK_VALUE_LENGTH = 40_000
MAX_FRAME_REQUEST_BYTES = 2**17
MAX_UPLOAD_FILE_COUNT = 200_000

MAX_SCENE_SIDE = 2048
MAX_PROPOSAL_COUNT = 20_000

MAX_GRID = 4096
MAX_SAMPLING_RATIO = 1024
MAX_OUTPUT_BYTES = 16 * 1024 * MB
# The frameworks' 32-bit cell indices overflow at about twice this value.
MAX_CELL_COORDINATE = 1e9


def check_byte_count(byte_count: int, limit: int, template: str, **values: object) -> None:
    """Raise an `InputError` if `byte_count` exceeds `limit`.

    Args:
        template: the whole message. `{size}` and `{limit}` are filled in with megabytes.
        values: the template's other placeholders.
    """
    if byte_count > limit:
        raise InputError(template, size=f"{byte_count / MB:,.1f}", limit=f"{limit // MB:,}", **values)
