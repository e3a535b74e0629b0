"""Random labels and predictions, and their AP by pycocotools."""

import contextlib
import io

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def create_random_dataset(rng, image_count, prediction_count, class_count, grid_step=None):
    """Most predictions are near an object. `grid_step` rounds the boxes and scores, which makes ties."""
    scenes, results = [], []
    for _ in range(image_count):
        count = rng.integers(15)
        corners = rng.uniform(0, 150, (count + 3, 2))
        boxes = np.hstack([corners, corners + np.exp(rng.uniform(2.5, 5.2, (count + 3, 2)))])
        labels = rng.integers(1, class_count + 1, count + 3)
        sources = rng.integers(count + 3, size=prediction_count)
        sizes = np.tile(boxes[sources, 2:] - boxes[sources, :2], 2)
        predicted, scores = boxes[sources] + rng.uniform(-0.2, 0.2, sizes.shape) * sizes, rng.random(prediction_count)
        if grid_step:
            boxes, predicted = ((values / grid_step).round() * grid_step for values in (boxes, predicted))
            scores = scores.round(1)
        scenes.append({"boxes": boxes[:count], "labels": labels[:count]})
        results.append({"boxes": predicted, "labels": labels[sources], "scores": scores})
    return scenes, results


def prepare_evaluator(scenes, results, iou_type):
    """`scenes` and `results` are lists of dicts."""
    class_ids = sorted({int(label) for record in (*scenes, *results) for label in record["labels"]})
    datasets = []
    for records in (scenes, results):
        annotations = [
            _convert_object(record, index, iou_type) | {"image_id": image_id}
            for image_id, record in enumerate(records)
            for index in range(len(record["boxes"]))
        ]
        dataset = COCO()
        dataset.dataset = {
            "images": [{"id": image_id, "height": 0, "width": 0} for image_id in range(len(records))],
            "categories": [{"id": class_id} for class_id in class_ids],
            "annotations": [annotation | {"id": number} for number, annotation in enumerate(annotations, 1)],
        }
        with contextlib.redirect_stdout(io.StringIO()):
            dataset.createIndex()
        datasets.append(dataset)
    return COCOeval(*datasets, iou_type)


def evaluate_with_pycocotools(evaluator):
    """Return AP, AP50, AP75 and the AP of small, medium and large objects."""
    with contextlib.redirect_stdout(io.StringIO()):
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
    return np.where(evaluator.stats[:6] < 0, np.nan, evaluator.stats[:6])


def _convert_object(record, index, iou_type):
    x1, y1, x2, y2 = map(float, record["boxes"][index])
    annotation = {"category_id": int(record["labels"][index]), "bbox": [x1, y1, x2 - x1, y2 - y1], "iscrowd": 0}
    annotation["area"] = (x2 - x1) * (y2 - y1)
    if iou_type == "segm":
        annotation["segmentation"] = coco_mask.encode(np.asfortranarray(record["masks"][index], np.uint8))
        annotation["area"] = float(coco_mask.area(annotation["segmentation"]))
    keys = {"scores": "score", "area": "area", "iscrowd": "iscrowd"}
    return annotation | {key: record[field][index].item() for field, key in keys.items() if field in record}
