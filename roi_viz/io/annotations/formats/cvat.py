"""CVAT XML 1.1, for images and for video."""

from xml.etree.ElementTree import Element

from roi_viz.arrays import Box
from roi_viz.io.annotations.batches import BatchBuilder, convert_number
from roi_viz.io.annotations.documents import collect_child_texts, iterate_xml_children
from roi_viz.io.annotations.geometry import enclose_ellipse, enclose_points, enclose_rotated_box
from roi_viz.io.annotations.sources import SourceFile


def add_objects(file: SourceFile, builder: BatchBuilder) -> None:
    frame_sizes: dict[str | None, dict[str, str]] = {}
    for element in iterate_xml_children(file, builder.context):
        if element.tag == "meta":
            frame_sizes = _read_frame_sizes(element)
        if element.tag not in ("image", "track"):
            continue
        size = (frame_sizes.get(element.get("task_id")) or frame_sizes.get(None, {})) | element.attrib
        for shape in element:
            if shape.tag in ("tag", "attribute"):
                continue
            # `outside` marks the frame in which a track has left the view.
            box = "outside" if shape.get("outside") == "1" else _enclose_shape(shape) or "other_shape"
            if element.tag == "image":
                builder.add_box(box, shape.get("label"), shape.get("id") or shape.get("track_id"))
            else:
                builder.add_box(box, element.get("label"), element.get("id"))
                builder.finish_image(f"frame_{shape.get('frame', '0'):0>6}", size.get("height"), size.get("width"))
        builder.finish_image(element.get("name"), size.get("height"), size.get("width"))


def _read_frame_sizes(meta: Element) -> dict[str | None, dict[str, str]]:
    """Return the size of the video's frames by task id, and the first size under None."""
    parents = [parent for parent in meta.iter() if parent.find("original_size") is not None]
    sizes = {parent.findtext("id"): collect_child_texts(parent.findall("original_size")[0]) for parent in parents}
    return {None: next(iter(sizes.values()), {})} | sizes


def _enclose_shape(shape: Element) -> Box | None:
    """Return the box around a shape, or None for points, lines, cuboids and skeletons."""

    def get_numbers(*names: str) -> list[float]:
        return [convert_number(shape.get(name)) for name in names]

    rotation = convert_number(shape.get("rotation") or 0)
    match shape.tag:
        case "box":
            x1, y1, x2, y2 = corners = get_numbers("xtl", "ytl", "xbr", "ybr")
            return enclose_rotated_box(corners, rotation, ((x1 + x2) / 2, (y1 + y2) / 2))
        case "polygon":
            return enclose_points(point.split(",") for point in shape.get("points", "").split(";"))
        case "ellipse":
            x, y, x_radius, y_radius = get_numbers("cx", "cy", "rx", "ry")
            return enclose_ellipse(x, y, x_radius, y_radius, rotation)
        case "mask":
            left, top, width, height = get_numbers("left", "top", "width", "height")
            return left, top, left + width, top + height
    return None
