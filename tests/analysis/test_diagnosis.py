"""Each cause is provoked on the built-in detector, which finds every object of these scenes."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import roi_viz as rv
from roi_viz import cli
from roi_viz.detection.tracing import trace_anchor
from roi_viz.models.detectors.loading import load_detector
from tests.io.annotations.files import pack_zip

SCENES = [rv.generate_scene(seed, object_size=(48, 150)) for seed in range(4)]


def write_dataset(directory, scenes=SCENES, change_rows=lambda rows: rows):
    tables = []
    for index, scene in enumerate(scenes):
        Image.fromarray(scene.image).save(directory / f"{index}.png", compress_level=1)
        labels = [scene.class_names[label] for label in scene.labels]
        tables.append(
            pd.DataFrame(scene.boxes, columns=["x1", "y1", "x2", "y2"]).assign(image=f"{index}.png", label=labels)
        )
    change_rows(pd.concat(tables, ignore_index=True)).to_csv(directory / "labels.csv", index=False)
    return directory


class AlteredNetworks:
    """The built-in networks with a constant added to the objectness logits or to the box head's deltas."""

    def __init__(self, logit_offset=0, deltas=(0, 0, 0, 0)):
        self.networks, self.logit_offset, self.deltas = load_detector(), logit_offset, np.float32(deltas)
        self.config, self.compute_pyramid = self.networks.config, self.networks.compute_pyramid

    def run_proposal_head(self, maps):
        return [(logits + self.logit_offset, deltas) for logits, deltas in self.networks.run_proposal_head(maps)]

    def run_head(self, head, pooled):
        logits, deltas = self.networks.run_head(head, pooled)
        return [logits, deltas + np.tile(self.deltas, logits.shape[1])]


@pytest.mark.parametrize(
    ("expected", "options", "advice"),
    [
        ("objectness", {"model": AlteredNetworks(logit_offset=-30), "proposal_score_threshold": 0.01}, "proposal head"),
        ("proposal_limit", {"proposal_count": 1}, "raise proposal_count from 1"),
        ("score_threshold", {"score_threshold": 1}, "lower score_threshold from 1"),
        ("localization", {"model": AlteredNetworks(deltas=(0, 0, -6, -6))}, "box regression"),
        ("detection_limit", {"max_detections": 1}, "raise max_detections from 1"),
    ],
)
def test_a_provoked_cause_is_the_only_one(tmp_path, expected, options, advice):
    report = rv.diagnose_detector(boxes=write_dataset(tmp_path), **options)
    assert set(report.per_object["outcome"]) - {"found"} == {expected}
    assert advice in report.conclusion


@pytest.mark.parametrize(
    ("expected", "setting"), [("proposal_nms", "proposal_nms_threshold"), ("nms", "nms_threshold")]
)
def test_nms_loses_overlapping_objects(tmp_path, expected, setting):
    scenes = [rv.generate_scene(seed, object_size=150) for seed in range(12)]
    report = rv.diagnose_detector(boxes=write_dataset(tmp_path, scenes), **{setting: 0})
    # The box that remains on an object may be so poor that a later stage loses it.
    assert report.per_object["outcome"].value_counts().index[:2].tolist() == ["found", expected]
    assert f"raise {setting} from 0" in report.conclusion
    row = next(report.per_object.query("outcome == @expected").itertuples())
    assert trace_anchor(rv.detect(tmp_path / row.image, **{setting: 0}), row.anchor_index).outcome.name == "SUPPRESSED"


@pytest.mark.parametrize(("label", "advice"), [("Car", "check their labels"), ("shed", "none of the model's classes")])
def test_a_wrong_label_is_lost_at_the_class(tmp_path, label, advice):
    write_dataset(tmp_path, change_rows=lambda rows: rows.replace("house", label))
    report = rv.diagnose_detector(boxes=tmp_path, score_threshold=0.5)
    expected = np.concatenate([scene.labels == scene.class_names.index("house") for scene in SCENES])
    assert report.per_object["outcome"].tolist() == np.where(expected, "class", "found").tolist()
    assert set(report.per_object["predicted_label"][expected]) == {"house"} and advice in report.conclusion


def test_small_objects_are_counted_as_the_evaluation_counts_them(tmp_path):
    scenes = [rv.generate_scene(seed, object_size=(10, 20)) for seed in range(4)]
    report, results = (
        rv.diagnose_detector(boxes=write_dataset(tmp_path, scenes)),
        [rv.detect(scene.image) for scene in scenes],
    )
    is_found = rv.evaluate_detections(scenes, results).get_matches().prediction_indices >= 0
    assert 0 < is_found.mean() < 1 and (report.per_object["outcome"] == "found").tolist() == is_found.tolist()
    assert report.summary.loc["small", "recall"] == is_found.mean() and "larger input" in report.conclusion
    boxes = report.per_object[["x1", "y1", "x2", "y2"]].to_numpy()
    assert report.per_object["anchor_iou"].tolist() == pytest.approx(
        rv.box_iou(boxes / 2, results[0].anchors.boxes).max(axis=1), abs=1e-5
    )
    assert report.per_object["width_in_cells"].tolist() == pytest.approx((boxes[:, 2] - boxes[:, 0]) / 2 / 4)


@pytest.mark.parametrize(
    ("change_rows", "options"),
    [
        (lambda rows: rows.drop(columns="label"), {}),
        (lambda rows: rows.assign(label=rows["label"].map(SCENES[0].class_names.index)), {}),
        (lambda rows: rows.assign(label=rows["label"].str[:2]), {"class_names": ["", "li", "ho", "tr", "ca"]}),
        (lambda rows: rows.sample(frac=1, random_state=0), {}),
        (
            lambda rows: rows.assign(
                x1=rows.x1 * 2, x2=rows.x2 * 2, y1=rows.y1 * 2, y2=rows.y2 * 2, image_width=1024, image_height=768
            ),
            {},
        ),
    ],
)
def test_labels_in_other_forms_are_all_found(tmp_path, change_rows, options):
    boxes = rv.load_boxes(write_dataset(tmp_path, change_rows=change_rows) / "labels.csv")
    report = rv.diagnose_detector(None, boxes, images=tmp_path, **options)
    assert (report.conclusion, report.per_object["x1"].tolist()) == ("No object is missed.", boxes.xyxy[:, 0].tolist())


def test_an_unreadable_image_is_left_out_with_a_warning(tmp_path):
    (write_dataset(tmp_path) / "0.png").write_text("damaged")
    with pytest.warns(UserWarning, match=rf"cannot be read: {len(SCENES[0].boxes)}\..*0\.png"):
        report = rv.diagnose_detector(boxes=pack_zip({path.name: path.read_bytes() for path in tmp_path.iterdir()}))
    assert set(report.per_object["image"]) == {"1.png", "2.png", "3.png"}
    with pytest.raises(rv.InputError, match="None of the labelled images"):
        rv.diagnose_detector(boxes=tmp_path / "labels.csv")


def test_labels_that_are_no_classes_of_the_model_are_refused(tmp_path):
    with pytest.raises(rv.InputError, match=r"'0'.*lighthouse.*class_names"):
        rv.diagnose_detector(boxes=write_dataset(tmp_path, change_rows=lambda rows: rows.assign(label=rows.index % 2)))


def test_no_image_is_kept_in_memory(tmp_path):
    sizes = []
    tracemalloc.start()
    try:
        rv.diagnose_detector(
            boxes=write_dataset(tmp_path, SCENES * 5),
            progress=lambda _: sizes.append(tracemalloc.get_traced_memory()[0]),
        )
    finally:
        tracemalloc.stop()
    assert len(sizes) == 20 and sizes[-1] - sizes[3] < SCENES[0].image.nbytes


@pytest.mark.torch
def test_a_torchvision_model_gives_the_outcomes_of_the_same_weights(tmp_path):
    from scripts.detector_export import load_model

    model, options = load_model("builtin"), {"class_names": SCENES[0].class_names, "proposal_count": 3}
    reports = [rv.diagnose_detector(name, write_dataset(tmp_path), **options) for name in (model, None)]
    assert reports[0].summary.equals(reports[1].summary)


def test_the_command_prints_the_conclusion_and_writes_the_table(tmp_path, capsys):
    labels, output = write_dataset(tmp_path) / "labels.csv", tmp_path / "out.csv"
    cli.main(["diagnose", str(labels), "--images", str(tmp_path), "--max-detections", "1", "--csv", str(output)])
    assert capsys.readouterr().out.endswith("raise max_detections from 1.\n")
    assert (pd.read_csv(output)["outcome"] == "found").sum() == len(SCENES)
