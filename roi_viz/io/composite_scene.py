"""The sample image `objects`: cups on a table and framed photos on a wall, composed from the bundled photos."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter, ImageOps

from roi_viz.io.sample_catalog import Sample

TABLE_TOP = 356
FRAME_WIDTH = 3
CROP_BOXES = {"coffee": (75, 16, 481, 390), "cat": (0, 0, 450, 300), "rocket": (222, 112, 422, 412)}
# The silhouette of the saucer, the cup and the spoon's handle, in the pixels of coffee.jpg.
SAUCER_OUTLINE = (
    *((77, 222), (79, 192), (88, 163), (103, 137), (123, 113), (147, 92), (176, 76), (280, 60), (400, 100)),
    *((420, 116), (443, 139), (462, 166), (474, 195), (479, 226), (476, 259), (465, 291), (446, 320), (420, 346)),
    *((388, 366), (352, 380), (315, 387), (278, 388), (240, 385), (204, 376), (170, 362), (139, 342), (113, 317)),
    *((94, 288), (82, 256)),
)
SPOON_OUTLINE = ((397, 72), (409, 67), (420, 71), (424, 81), (412, 118), (396, 118))
CUP_RIM_BOX = (172, 17, 410, 208)


def compose_objects(sample: Sample, photo_directory: Path) -> Image.Image:
    """Return an image of `sample.size` with one photo in each of `sample.object_boxes`."""
    height, width = sample.size
    image = _draw_gradient((width, height), "#e9edf0", "#bcc7d0")
    image.paste(_draw_gradient((width, height - TABLE_TOP), "#cbb290", "#ecdcc2"), (0, TABLE_TOP))
    photos = {name: Image.open(photo_directory / f"{name}.jpg").convert("RGBA") for name in CROP_BOXES}
    photos["coffee"].putalpha(_draw_cup_mask(photos["coffee"].size))

    foreground = Image.new("RGBA", image.size)
    for name, box in sample.object_boxes:
        x1, y1, x2, y2 = map(int, box)
        tile = photos[name].resize((x2 - x1, y2 - y1), Image.Resampling.LANCZOS, CROP_BOXES[name])
        border = 0 if name == "coffee" else FRAME_WIDTH
        foreground.alpha_composite(ImageOps.expand(tile, border, "white"), (x1 - border, y1 - border))

    shadow = foreground.getchannel("A").filter(ImageFilter.GaussianBlur(6)).point(lambda alpha: alpha * 0.45)
    image.paste("#2b2118", (2, 6), shadow)
    image.paste(foreground, mask=foreground)
    return image


def _draw_gradient(size: tuple[int, int], top_color: str, bottom_color: str) -> Image.Image:
    return ImageOps.colorize(Image.linear_gradient("L").resize(size), top_color, bottom_color)


def _draw_cup_mask(size: tuple[int, int]) -> Image.Image:
    mask = Image.new("L", size)
    draw = ImageDraw.Draw(mask)
    draw.polygon(SAUCER_OUTLINE, fill=255)
    draw.polygon(SPOON_OUTLINE, fill=255)
    draw.ellipse(CUP_RIM_BOX, fill=255)
    # Blurring and then steepening the edge rounds the polygon's corners.
    return mask.filter(ImageFilter.GaussianBlur(4)).point(lambda alpha: min(max((alpha - 128) * 5 + 64, 0), 255))
