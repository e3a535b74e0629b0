"""The lessons' settings: the state that each step sets, and what stays on screen. The text is in `lesson_text.py`."""

from dataclasses import dataclass

LANDING_IMAGE = "coffee"
# The view that the bare address opens.
LANDING_LINK = f"image={LANDING_IMAGE}&backbone=resnet18&features=trained&box=177,15,398,207&channel=186&bin=15"
# The view that `page=detectors` alone opens.
PIPELINE_LINK = "page=detectors&tab=pipeline&image=generated&backbone=resnet18&features=trained"

_IMAGE_AND_MAP = ("image", "map")
_IMAGE_TO_OUTPUT = ("image", "map", "output")
_FORWARD = ("matrix", "output")
_BACKWARD = ("matrix", "output-gradient", "input-gradient")
_PEAKED_BACKWARD_LINK = (
    "page=hand&tab=backward&hand_method=roi_pool&bin=1&cell=2,2"
    "&matrix=[[1,2,3,4,3,2,1,0],[2,3,4,5,4,3,2,1],[3,4,9,6,5,4,3,2],[2,3,4,5,4,3,2,1],[1,2,3,4,3,2,1,0]]"
)
_DETECTORS_LINK = f"{LANDING_LINK}&page=detectors"
_DRAWN_LINK = "page=detectors&image=scene"
_COMPARISON_LINK = f"{PIPELINE_LINK}&stage=comparison"
_COMPARISON = ("image", "roi-pool", "ap", "retrained")
_NMS_STEP = ("image", "ious")
_COUNTING_LINK = "page=hand&matrix=count8&hand_method=roi_pool"


@dataclass(frozen=True)
class LessonStep:
    name: str  # the key of its text
    link: str  # the link parameters that the step sets
    block_ids: tuple[str, ...]  # the blocks of the scene that stay visible
    control_ids: tuple[str, ...] = ()  # the toolbar's controls that stay visible
    focus: str = ""  # the id of the panel that gets the keyboard focus


LESSONS: dict[str, tuple[LessonStep, ...]] = {
    "tour": (
        LessonStep("box", f"{LANDING_LINK}&overlays=", ("image",)),
        LessonStep("map", f"{LANDING_LINK}&overlays=&zoom=map", _IMAGE_AND_MAP),
        LessonStep("cells", f"{LANDING_LINK}&overlays=footprint", _IMAGE_AND_MAP),
        LessonStep("bins", f"{LANDING_LINK}&grid=3x3&bin=4", ("map", "output"), ("grid",)),
        LessonStep("fixed size", f"{LANDING_LINK}&overlays=footprint", ("image", "output")),
        LessonStep(
            "prediction", f"{LANDING_LINK}&image=objects&box=436,404,582,538&overlays=", ("image", "prediction-group")
        ),
        LessonStep(
            "align",
            f"{LANDING_LINK}&box=172,88,246,160&grid=2x2&bin=1&method=roi_align&aligned=1&sampling_ratio=2",
            _IMAGE_AND_MAP,
            ("method",),
        ),
    ),
    "why": (
        LessonStep("sizes", "box=30,40,200,400&channel=2&overlays=footprint,bins", _IMAGE_TO_OUTPUT),
        LessonStep("fixed size", "box=215,470,335,548&channel=2&overlays=footprint", ("image", "output")),
        LessonStep("shared map", "box=296,205,544,440&channel=2&overlays=&zoom=map", _IMAGE_AND_MAP),
        LessonStep(
            "training",
            "page=hand&tab=backward&matrix=mixed&region=0,0,6,6&hand_method=roi_pool&hand_grid=2x2&bin=1",
            _BACKWARD,
        ),
    ),
    "mapping": (
        LessonStep("stride", "overlays=&zoom=map", _IMAGE_AND_MAP),
        LessonStep("scale", "overlays=&zoom=map&backbone=zf", (*_IMAGE_AND_MAP, "mapping")),
        LessonStep("rounding", "overlays=footprint", _IMAGE_AND_MAP),
        LessonStep("sppnet", "overlays=footprint&method=sppnet", _IMAGE_AND_MAP, focus="image"),
        LessonStep("resizing", "image=cat&overlays=footprint", (*_IMAGE_AND_MAP, "mapping")),
    ),
    "bins": (
        LessonStep("bins", "page=hand&bin=1", (*_FORWARD, "bin")),
        LessonStep("channels", "page=hand&hand_channel=1&bin=6", ("matrix", "outputs", "hand_channel")),
        LessonStep("overlap", "page=hand&matrix=falling&hand_method=roi_pool&bin=2", _FORWARD),
        LessonStep("repeats", "box=574,451,597,474&channel=2&bin=1", _IMAGE_TO_OUTPUT),
        LessonStep(
            "empty", "page=hand&matrix=mixed&region=4,3,11,9&hand_method=roi_pool&hand_grid=3x3&bin=2", _FORWARD
        ),
    ),
    "backward": (
        LessonStep("argmax", "page=hand&tab=backward&hand_method=roi_pool&bin=1", (*_BACKWARD, "bin")),
        LessonStep("shared argmax", _PEAKED_BACKWARD_LINK, _BACKWARD, ("gradient-menu",)),
        LessonStep("regions", f"{_PEAKED_BACKWARD_LINK}&region2=2,1,7,4", _BACKWARD),
        LessonStep(
            "align",
            "page=hand&tab=backward&hand_method=roi_align&aligned=1&sampling_ratio=1&matrix=count5"
            "&region=0.75,0.75,4,4.25&hand_grid=2x2&bin=1",
            _BACKWARD,
        ),
    ),
    "fields": (
        LessonStep("cell", "page=field", ("image",)),
        LessonStep("recurrence", "page=field&target=window", ("nested", "cone")),
        LessonStep("zf", "page=field&target=window&backbone=zf", ("image", "cone")),
        LessonStep("paths", "page=field&tab=paths&target=window", ("image", "paths")),
    ),
    "quantization": (
        LessonStep("error", "page=quantization", ("image", "close-up")),
        LessonStep("small", "page=quantization&tab=strides&box=574,451,597,474", ("image", "region", "reconstruction")),
        LessonStep("steps", "page=quantization&tab=slide&bin=1", ("image", "value-curve", "player")),
        LessonStep(
            "samples",
            "method=roi_align&aligned=1&sampling_ratio=2&box=563,436,610,484&channel=2&grid=2x2&bin=1&details=sample",
            ("map", "sample-cells", "sample-sum"),
        ),
        LessonStep(
            "aligned", "page=quantization&box=215,470,335,548&method=roi_align", ("image", "close-up"), ("method",)
        ),
        LessonStep("detector", _COMPARISON_LINK, _COMPARISON),
    ),
    "confusions": (
        LessonStep("halves", f"{_COUNTING_LINK}&region=1,1,5,5&hand_stride=2&hand_grid=2x2&bin=1", _FORWARD),
        LessonStep("inclusive", f"{_COUNTING_LINK}&region=0,0,7,7&hand_grid=7x7&bin=1", _FORWARD),
        LessonStep("overlap", f"{_COUNTING_LINK}&region=0,0,7,7&hand_grid=1x3&bin=2", _FORWARD),
        LessonStep(
            "mmcv",
            "page=hand&matrix=count4&region=11,19,40,31&hand_stride=16&hand_grid=3x3&hand_method=mmcv_roi_pool&bin=1",
            _FORWARD,
            ("hand_method",),
        ),
        LessonStep(
            "onnx",
            "page=hand&matrix=count5&region=1,1,3,3&hand_grid=2x2&hand_method=roi_align&sampling_ratio=2&bin=1",
            _FORWARD,
            ("hand_method",),
        ),
        LessonStep("zeros", f"{_COUNTING_LINK}&region=32,48,96,112&hand_grid=2x2&bin=1", _FORWARD, ("hand_stride",)),
    ),
    "detectors": (
        LessonStep("rcnn", f"{_DETECTORS_LINK}&tab=rcnn", ("pipeline", "image", "crop")),
        LessonStep("sppnet", f"{_DETECTORS_LINK}&tab=sppnet", ("pipeline", "image", "pyramid", "vector")),
        LessonStep(
            "fast rcnn",
            f"{_DETECTORS_LINK}&tab=fast_rcnn",
            ("pipeline", "image", "prediction-group", "times"),
        ),
        LessonStep("faster rcnn", f"{_DRAWN_LINK}&tab=faster_rcnn", ("pipeline", "image", "close-up", "anchor-iou")),
        LessonStep("rfcn", f"{_DETECTORS_LINK}&tab=rfcn", ("pipeline", "image", "score-maps", "output")),
        LessonStep("fpn", f"{_DRAWN_LINK}&tab=fpn&box=296,205,544,440", ("image", "levels")),
        LessonStep(
            "mask rcnn", f"{_DRAWN_LINK}&tab=mask_rcnn&box=296,205,544,440", ("pipeline", "image", "pooled", "close-up")
        ),
    ),
    "pipeline": (
        LessonStep("overview", PIPELINE_LINK, ("pipeline", "image", "close-up", "new-scene")),
        LessonStep("anchors", f"{PIPELINE_LINK}&stage=anchors", ("image", "levels")),
        LessonStep("regression", f"{PIPELINE_LINK}&stage=proposals", ("image", "regressed", "conclusion")),
        LessonStep("proposal nms", f"{PIPELINE_LINK}&stage=proposal_nms&nms_step=1", (*_NMS_STEP, "nms_step")),
        LessonStep("pooling", f"{PIPELINE_LINK}&stage=pooling", _IMAGE_AND_MAP),
        LessonStep("classes", f"{PIPELINE_LINK}&stage=classes", ("image", "prediction")),
        LessonStep("refinement", f"{PIPELINE_LINK}&stage=refinement", ("image", "close-up", "conclusion")),
        LessonStep("nms", f"{PIPELINE_LINK}&stage=nms", ("pipeline", *_NMS_STEP, "nms_threshold")),
        LessonStep("masks", f"{PIPELINE_LINK}&stage=masks", ("image", "mask", "close-up")),
        LessonStep("training", f"{PIPELINE_LINK}&stage=training", ("image", "target-table", "targets")),
        LessonStep("evaluation", f"{PIPELINE_LINK}&stage=evaluation", ("image", "precision-recall", "ap", "match_iou")),
        LessonStep("comparison", _COMPARISON_LINK, _COMPARISON),
    ),
}
