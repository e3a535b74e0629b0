"""The ablation: fit a box head and a mask head for each method and stride, and score them on held-out images."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
from threadpoolctl import threadpool_limits

from roi_viz.analysis.ablation_heads import (
    LinearHead,
    decode_box_deltas,
    encode_box_deltas,
    get_edge_scales,
    paste_mask,
    reduce_channels,
    unfold_neighborhoods,
)
from roi_viz.analysis.ablation_results import (
    ABLATION_BACKBONE,
    BOX_GRID,
    LAYERS_BY_STRIDE,
    MASK_GRID,
    SIZE_CLASSES,
    AblationResult,
    AblationSettings,
    Predictions,
    Score,
    Scores,
    SettingResult,
    classify_sizes,
)
from roi_viz.analysis.quantization import MIN_RESOLVED_CELLS
from roi_viz.analysis.synthetic_shapes import ShapeImage, generate_shape_image, sample_mask
from roi_viz.analysis.variants import VARIANTS
from roi_viz.arrays import Array, Size
from roi_viz.detection.iou import compute_box_iou
from roi_viz.io.source_image import SourceImage
from roi_viz.models.catalog import get_architecture_backbone
from roi_viz.models.preprocessing import compute_resizing
from roi_viz.models.runtime import ModelRuntime
from roi_viz.ops.pooling import pool
from roi_viz.progress import Progress, raise_if_cancelled

TEST_FRACTION = 1 / 3
PROPOSALS_PER_OBJECT = 8
PROPOSAL_JITTER = 0.2  # each edge moves by up to this fraction of the box's size, either way
MASK_BOX_MARGIN = 0.3  # each edge moves outward by up to this fraction


@dataclass(frozen=True, eq=False)
class ObjectSet:
    """The K objects of some images, and the boxes from which the heads have to recover them."""

    image_indices: Array  # K
    boxes: Array  # K×4
    kinds: Array  # K
    proposals: Array  # PROPOSALS_PER_OBJECT×K×4
    mask_boxes: Array  # K×4

    @cached_property
    def mask_targets(self) -> Array:
        """K×14×14: whether the ideal center of each bin of the mask box lies on the object."""
        y_fractions, x_fractions = ((np.arange(bin_count) + 0.5) / bin_count for bin_count in MASK_GRID)
        return np.array(
            [
                sample_mask(box, kind, x1 + x_fractions * (x2 - x1), y1 + y_fractions * (y2 - y1))
                for box, kind, (x1, y1, x2, y2) in zip(self.boxes, self.kinds, self.mask_boxes, strict=True)
            ]
        )


@dataclass(frozen=True, eq=False)
class Split:
    """One seed's data. No image is on both sides, and every method and stride gets the same."""

    train: ObjectSet
    test: ObjectSet


def compute_ablation(settings: AblationSettings, runtime: ModelRuntime, progress: Progress) -> AblationResult:
    """Run the experiment. `progress` is called after every image and every pair of heads."""
    rng = np.random.default_rng(settings.seed)
    images = [generate_shape_image(rng) for _ in range(settings.image_count)]
    splits = [create_split(images, split_rng) for split_rng in rng.spawn(settings.seed_count)]
    step_count = len(settings.strides) * (len(images) + len(splits) * len(settings.methods))
    step_numbers = count(1)

    def finish_step() -> None:
        raise_if_cancelled()
        progress(next(step_numbers) / step_count)

    rows = []
    for stride in settings.strides:
        maps = _compute_maps(images, stride, settings.is_trained, runtime, finish_step)
        predictions: dict[str, list[Predictions]] = {method: [] for method in settings.methods}
        # BLAS threads spin while they wait for each other, which makes these small solves far slower on a busy CPU.
        with threadpool_limits(1, "blas"):
            for split in splits:
                reduced_maps = reduce_channels(maps, np.unique(split.train.image_indices))
                for method, by_seed in predictions.items():
                    by_seed.append(evaluate_heads(reduced_maps, stride, method, split))
                    finish_step()
        rows += [_summarize_setting(method, stride, by_seed, splits) for method, by_seed in predictions.items()]

    test = splits[0].test
    is_example = test.image_indices == test.image_indices[0]
    proposal_iou = [compute_box_iou(split.test.proposals, split.test.boxes).mean(axis=0) for split in splits]
    mean_mask_iou = [
        _measure_mask_iou([split.train.mask_targets.mean(axis=0)] * len(split.test.boxes), split.test)
        for split in splits
    ]
    return AblationResult(
        settings,
        rows,
        proposal_iou=_summarize_groups(proposal_iou, splits, stride=1),
        mean_mask_iou=_summarize_groups(mean_mask_iou, splits, stride=1),
        example_image=images[test.image_indices[0]],
        example_proposals=test.proposals[0, is_example],
        example_mask_boxes=test.mask_boxes[is_example],
    )


def create_split(images: Sequence[ShapeImage], rng: np.random.Generator) -> Split:
    test_indices, train_indices = np.split(rng.permutation(len(images)), [round(len(images) * TEST_FRACTION)])
    return Split(_collect_objects(images, train_indices, rng), _collect_objects(images, test_indices, rng))


def evaluate_heads(maps: Array, stride: int, method: str, split: Split) -> Predictions:
    """Fit both heads on `split.train`, and return what they predict for `split.test` from N×C×H×W `maps`."""
    variant, train, test = VARIANTS[method], split.train, split.test

    def pool_boxes(objects: ObjectSet, boxes: Array, grid: Size) -> Array:
        raise_if_cancelled()
        image_indices = np.broadcast_to(objects.image_indices, boxes.shape[:-1])
        rois = np.column_stack([image_indices.ravel(), boxes.reshape(-1, 4)])
        return pool(maps, rois, grid, 1 / stride, variant.name, **variant.options).values

    train_inputs, test_inputs = (
        pool_boxes(objects, objects.proposals, BOX_GRID).reshape(-1, maps.shape[1] * math.prod(BOX_GRID))
        for objects in (train, test)
    )
    box_head = LinearHead.fit_ridge(train_inputs, encode_box_deltas(train.proposals, train.boxes).reshape(-1, 4))
    boxes = decode_box_deltas(test.proposals, box_head.predict_targets(test_inputs).reshape(test.proposals.shape))

    train_inputs, test_inputs = (
        unfold_neighborhoods(pool_boxes(objects, objects.mask_boxes, MASK_GRID)) for objects in (train, test)
    )
    mask_head = LinearHead.fit_ridge(train_inputs, train.mask_targets[..., None])
    mask_scores = mask_head.predict_targets(test_inputs)[..., 0]
    box_iou = compute_box_iou(boxes, test.boxes).mean(axis=0)
    return Predictions(boxes[0], box_iou, mask_scores, _measure_mask_iou(mask_scores, test))


def _compute_maps(
    images: Sequence[ShapeImage], stride: int, is_trained: bool, runtime: ModelRuntime, finish_step: Callable[[], None]
) -> Array:
    backbone, maps = get_architecture_backbone(ABLATION_BACKBONE, LAYERS_BY_STRIDE[stride]), []
    for image in images:
        size = image.pixels.shape[:2]
        source = SourceImage(image.pixels, size, "shapes")
        maps.append(runtime.compute_features(source, compute_resizing(size, "none"), backbone, is_trained).values)
        finish_step()
    return np.stack(maps)


def _collect_objects(images: Sequence[ShapeImage], indices: Array, rng: np.random.Generator) -> ObjectSet:
    boxes = np.concatenate([images[index].boxes for index in indices])
    scales = get_edge_scales(boxes)
    return ObjectSet(
        image_indices=np.repeat(indices, [len(images[index].boxes) for index in indices]),
        boxes=boxes,
        kinds=np.concatenate([images[index].kinds for index in indices]),
        proposals=boxes + scales * rng.uniform(-PROPOSAL_JITTER, PROPOSAL_JITTER, (PROPOSALS_PER_OBJECT, *boxes.shape)),
        mask_boxes=boxes + scales * rng.uniform(0, MASK_BOX_MARGIN, boxes.shape) * (-1, -1, 1, 1),
    )


def _measure_mask_iou(mask_scores: Array | Sequence[Array], objects: ObjectSet) -> Array:
    """Paste each mask into its mask box, and compare it with the true mask at the centers of the image's pixels."""
    iou = np.empty(len(mask_scores))
    for index, mask_box in enumerate(objects.mask_boxes):
        x, y = (np.arange(math.floor(start), math.ceil(end)) + 0.5 for start, end in mask_box.reshape(2, 2).T)
        predicted = paste_mask(mask_scores[index], mask_box, x, y)
        expected = sample_mask(objects.boxes[index], objects.kinds[index], x, y)
        iou[index] = np.count_nonzero(predicted & expected) / np.count_nonzero(predicted | expected)
    return iou


def _summarize_setting(
    method: str, stride: int, by_seed: Sequence[Predictions], splits: Sequence[Split]
) -> SettingResult:
    first, test = by_seed[0], splits[0].test
    is_example = test.image_indices == test.image_indices[0]
    boxes = first.boxes[is_example]
    example_iou = compute_box_iou(boxes, test.boxes[is_example])
    return SettingResult(
        method,
        stride,
        box_iou=_summarize_groups([predictions.box_iou for predictions in by_seed], splits, stride),
        mask_iou=_summarize_groups([predictions.mask_iou for predictions in by_seed], splits, stride),
        examples=Predictions(boxes, example_iou, first.mask_scores[is_example], first.mask_iou[is_example]),
    )


def _summarize_groups(iou_by_seed: Sequence[Array], splits: Sequence[Split], stride: int) -> Scores:
    """Return the mean and spread over seeds of the test objects' mean IoU, for each group of objects."""
    means: dict[str, list[float]] = {}
    for iou, split in zip(iou_by_seed, splits, strict=True):
        short_sides = get_edge_scales(split.test.boxes).min(axis=1)
        size_indices = classify_sizes(split.test.boxes)
        is_resolved = short_sides >= MIN_RESOLVED_CELLS * stride
        groups = {
            "all": iou,
            **{name: iou[size_indices == index] for index, name in enumerate(SIZE_CLASSES)},
            "resolved": iou[is_resolved],
            "unresolved": iou[~is_resolved],
        }
        for name, values in groups.items():
            means.setdefault(name, []).append(values.mean() if len(values) else math.nan)
    return {
        name: Score(float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else math.nan)
        for name, values in means.items()
    }
