"""Create ML JSON: a list of images. `coordinates` holds a box's center and size, in pixels."""

from roi_viz.io.annotations.batches import BatchBuilder
from roi_viz.io.annotations.declarations import find_image_size
from roi_viz.io.annotations.documents import get_first_value, iterate_json_records, select_objects
from roi_viz.io.annotations.geometry import convert_rectangle
from roi_viz.io.annotations.sources import SourceFile


def add_objects(file: SourceFile, builder: BatchBuilder) -> None:
    for record in iterate_json_records(file, builder.context):
        for annotation in select_objects(get_first_value(record, "annotations", "annotation")):
            builder.add_box(convert_rectangle(annotation.get("coordinates"), is_centered=True), annotation.get("label"))
        builder.finish_image(
            get_first_value(record, "image", "imagefilename", "imageFilename"), *find_image_size(record)
        )
