"""The audit's rule against the measured recall of the built-in detector: `python -m benchmarks.recommendation`."""

from unittest.mock import patch

import numpy as np
from tabulate import tabulate

import roi_viz as rv
from roi_viz.models.detectors import builtin
from roi_viz.models.preprocessing import get_resize_rule

IMAGE_SIZE = (384, 512)
OBJECT_SIZES = (8, 12, 16, 24, 32, 48, 96, 192, 320)
INPUT_SIZES = ((96, 128), (192, 256), (384, 512), (768, 1024))
SCENE_COUNT = 40


def main() -> None:
    rows = []
    recalls: dict[bool, list[float]] = {True: [], False: []}
    for object_size in OBJECT_SIZES:
        scenes = [rv.generate_scene(seed, object_size=object_size) for seed in range(SCENE_COUNT)]
        boxes, cells = np.concatenate([scene.boxes for scene in scenes]), []
        for input_size in INPUT_SIZES:
            table = rv.compare_settings(
                boxes, ["fpn"], [input_size], ["roi_align"], [7], backbone="builtin", picture_size=IMAGE_SIZE
            )
            with patch.object(builtin, "RESIZE_RULE", get_resize_rule(input_size)):
                results = [rv.detect(scene.image, score_threshold=0.5) for scene in scenes]
            recall = float((rv.evaluate_detections(scenes, results).get_matches().prediction_indices >= 0).mean())
            is_accepted = bool(table["recommended"].any())
            recalls[is_accepted].append(recall)
            cells.append(f"**{recall:.2f}**" if is_accepted else f"{recall:.2f}")
        rows.append([f"{object_size} px", *cells])
    headings = ["Object", *(f"Input {short_side} px" for short_side, _ in INPUT_SIZES)]
    print(tabulate(rows, headings, "github", disable_numparse=True))
    for is_accepted, values in recalls.items():
        name = "Accepted" if is_accepted else "Refused"
        print(
            f"{name}: {len(values)} settings, recall {min(values):.2f} to {max(values):.2f}, mean {np.mean(values):.2f}"
        )


if __name__ == "__main__":
    main()
