"""Write assets/boxes: the generated scene's objects in four of the formats that the audit reads."""

import json
from pathlib import Path

HEIGHT, WIDTH = 600, 800
OBJECTS = [
    ("lighthouse", 35, 42, 195, 400),
    ("house", 296, 205, 544, 440),
    ("tree", 586, 208, 762, 455),
    ("sun", 628, 43, 732, 147),
    ("cloud", 344, 54, 473, 132),
    ("car", 220, 478, 330, 544),
    ("ball", 578, 455, 592, 469),
    ("bird", 533, 146, 547, 154),
    ("bird", 559, 166, 573, 174),
    ("bird", 255, 186, 269, 194),
]
CLASSES = list(dict.fromkeys(label for label, *_ in OBJECTS))


def format_coco() -> str:
    annotations = [
        {"id": number, "image_id": 1, "category_id": CLASSES.index(label) + 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
        for number, (label, x1, y1, x2, y2) in enumerate(OBJECTS, start=1)
    ]
    images = [{"id": 1, "file_name": "scene.png", "height": HEIGHT, "width": WIDTH}]
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES, start=1)]
    return json.dumps({"images": images, "categories": categories, "annotations": annotations}).replace("}, ", "},\n")


def format_voc() -> str:
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    # VOC counts pixels from 1, and includes the last one.
    objects = [
        f"  <object><name>{label}</name><bndbox>{corners.format(x1 + 1, y1 + 1, x2, y2)}</bndbox></object>"
        for label, x1, y1, x2, y2 in OBJECTS
    ]
    size = f"  <size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return "\n".join(["<annotation>", "  <filename>scene.png</filename>", size, *objects, "</annotation>"])


def format_yolo() -> str:
    normalized_boxes = [
        ((x1 + x2) / 2 / WIDTH, (y1 + y2) / 2 / HEIGHT, (x2 - x1) / WIDTH, (y2 - y1) / HEIGHT)
        for _, x1, y1, x2, y2 in OBJECTS
    ]
    return "\n".join(
        f"{CLASSES.index(each[0])} " + " ".join(f"{value:.8f}" for value in box)
        for each, box in zip(OBJECTS, normalized_boxes, strict=True)
    )


def format_csv() -> str:
    rows = [f"scene.png,{','.join(map(str, each))},{WIDTH},{HEIGHT}" for each in OBJECTS]
    return "\n".join(["image,label,x1,y1,x2,y2,image_width,image_height", *rows])


if __name__ == "__main__":
    output_directory = Path(__file__).parent.parent / "assets" / "boxes"
    files = {
        "coco.json": format_coco(),
        "voc.xml": format_voc(),
        "boxes.csv": format_csv(),
        "yolo/scene.txt": format_yolo(),
        "yolo/classes.txt": "\n".join(CLASSES),
    }
    for name, text in files.items():
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (output_directory / name).write_text(text + "\n")
