"""The generated sample image `scene`."""

from itertools import chain

from PIL import Image, ImageDraw

from roi_viz.io import scene_shapes
from roi_viz.io.scene_shapes import Circle, Polygon, Shape

SHAPES: tuple[Shape, ...] = (
    *scene_shapes.SUN,
    *scene_shapes.CLOUD,
    Polygon(scene_shapes.GRASS_COLOR, (0, 385, 260, 395, 520, 365, 800, 390, 800, 600, 0, 600)),
    *scene_shapes.ROAD,
    *chain.from_iterable(scene_shapes.OBJECT_SHAPES.values()),
    *scene_shapes.BALL,
    *(scene_shapes.create_bird(x, y) for x, y in ((540, 150), (566, 170), (262, 190))),
    *(Circle("#ffffff", x, 580, 3) for x in range(40, 800, 97)),
)


def draw_scene() -> Image.Image:
    """Return an image 800 wide and 600 high: a lighthouse, a house, a tree, and objects smaller than a cell."""
    zoom = 2  # supersampling antialiases the edges
    gradient = Image.linear_gradient("L").resize((800 * zoom, 600 * zoom))
    top, bottom = (Image.new("RGB", gradient.size, color) for color in scene_shapes.SKY_COLORS)
    image = Image.composite(bottom, top, gradient)
    draw = ImageDraw.Draw(image)
    for shape in SHAPES:
        if isinstance(shape, Circle):
            draw.circle((shape.x * zoom, shape.y * zoom), shape.radius * zoom, fill=shape.color)
        else:
            draw.polygon([value * zoom for value in shape.coordinates], fill=shape.color)
    return image.reduce(zoom)
