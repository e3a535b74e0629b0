"""Annotation files for tests."""

import io
import json
import zipfile

from PIL import Image

from roi_viz.io.files import wrap_bytes
from tests.conftest import PROJECT_ROOT

EXAMPLES = PROJECT_ROOT / "assets" / "boxes"


def encode_content(content):
    if isinstance(content, dict | list):
        content = json.dumps(content, ensure_ascii=False)
    return content.encode() if isinstance(content, str) else content


def create_file(content, name="boxes.csv"):
    return wrap_bytes(encode_content(content), name)


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(encode_content(content))
    return directory


def pack_zip(contents):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, encode_content(content))
    return buffer.getvalue()


def encode_image(height, width, color="gray", file_format="png", patch=None, **options):
    """Return an image file of one color, with a red rectangle at `patch`."""
    image = Image.new("RGB", (width, height), color)
    if patch:
        image.paste("red", patch)
    image.save(buffer := io.BytesIO(), file_format, **options)
    return buffer.getvalue()


def format_voc(*objects, image_name="a.jpg", declaration=""):
    """Return a VOC file of a 100×200 image. Each object is (label, four corners, further elements)."""
    template = (
        "<object><name>{0}</name>{2}<bndbox><xmin>{1[0]}</xmin><ymin>{1[1]}</ymin><xmax>{1[2]}</xmax>"
        "<ymax>{1[3]}</ymax></bndbox></object>"
    )
    size = "<size><width>200</width><height>100</height></size>"
    body = "".join(template.format(*each) for each in objects)
    return f"{declaration}<annotation><filename>{image_name}</filename>{size}{body}</annotation>"


def build_coco(bboxes, image_name="a.jpg", size=(100, 200), **fields):
    return {
        "images": [{"id": 1, "file_name": image_name, "height": size[0], "width": size[1]}],
        "categories": [{"id": 3, "name": "cat"}],
        "annotations": [
            {"id": number, "image_id": 1, "category_id": 3, "bbox": bbox, **fields}
            for number, bbox in enumerate(bboxes, start=11)
        ],
    }
