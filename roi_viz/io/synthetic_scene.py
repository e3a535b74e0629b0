"""The generated sample image `scene`."""

from PIL import Image, ImageDraw


def draw_scene() -> Image.Image:
    """Return an image 800 wide and 600 high: a lighthouse, a house, a tree, and objects smaller than a cell."""
    zoom = 2  # supersampling antialiases the edges
    sky = Image.linear_gradient("L").resize((800 * zoom, 600 * zoom))
    image = Image.composite(Image.new("RGB", sky.size, "#8fc1e8"), Image.new("RGB", sky.size, "#27548f"), sky)
    draw = ImageDraw.Draw(image)

    def fill_polygon(color: str, *points: float) -> None:
        draw.polygon([value * zoom for value in points], fill=color)

    def fill_rectangle(color: str, x1: float, y1: float, x2: float, y2: float) -> None:
        fill_polygon(color, x1, y1, x2, y1, x2, y2, x1, y2)

    def fill_circle(color: str, x: float, y: float, radius: float) -> None:
        draw.circle((x * zoom, y * zoom), radius * zoom, fill=color)

    fill_circle("#ffe066", 680, 95, 52)
    for x, y, radius in ((370, 105, 26), (408, 90, 36), (448, 107, 25)):
        fill_circle("#eef3f8", x, y, radius)
    fill_polygon("#3f7d3c", 0, 385, 260, 395, 520, 365, 800, 390, 800, 600, 0, 600)
    fill_rectangle("#3a3d44", 0, 490, 800, 560)
    for x in range(20, 800, 90):
        fill_rectangle("#e8e8e8", x, 523, x + 44, 527)

    for band, y in enumerate(range(150, 400, 50)):
        top, bottom = 40 + (y - 150) * 0.16, 48 + (y - 150) * 0.16
        color = "#c8322b" if band % 2 else "#f7f4ec"
        fill_polygon(color, 115 - top, y, 115 + top, y, 115 + bottom, y + 50, 115 - bottom, y + 50)
    fill_rectangle("#20232a", 60, 138, 170, 150)
    fill_rectangle("#ffe9a0", 86, 92, 144, 138)
    fill_polygon("#c8322b", 72, 92, 115, 42, 158, 92)
    fill_rectangle("#20232a", 101, 356, 129, 400)

    fill_rectangle("#e9cf9f", 320, 300, 520, 440)
    fill_polygon("#8c3b2e", 296, 300, 420, 205, 544, 300)
    fill_rectangle("#4a2e1f", 400, 365, 440, 440)
    for x in (340, 464):
        fill_rectangle("#23405f", x, 325, x + 38, 363)
    fill_rectangle("#5a3b22", 660, 340, 688, 455)
    for x, y, radius in ((674, 270, 62), (630, 315, 44), (718, 315, 44)):
        fill_circle("#1d5428", x, y, radius)

    fill_rectangle("#f2b807", 220, 500, 330, 530)
    fill_polygon("#f2b807", 240, 500, 255, 478, 298, 478, 314, 500)
    for x in (244, 306):
        fill_circle("#101010", x, 532, 12)
    fill_circle("#ff5a36", 585, 462, 7)
    for x, y in ((540, 150), (566, 170), (262, 190)):
        fill_polygon("#14171c", x - 7, y - 4, x, y, x + 7, y - 4, x, y + 4)
    for x in range(40, 800, 97):
        fill_circle("#ffffff", x, 580, 3)
    return image.reduce(zoom)
