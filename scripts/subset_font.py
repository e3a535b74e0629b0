"""Regenerate the font that GIF captions use: `python -m scripts.subset_font [NotoSansCJK-Regular.ttc]`.

The subset holds Latin and Greek letters, symbols, the 3,755 most common Chinese characters (level 1 of GB 2312), and
every other character of the Chinese catalog. It needs fontTools, and the source font from Debian's fonts-noto-cjk.
"""

import sys
from pathlib import Path

from fontTools import subset
from fontTools.ttLib import TTCollection

import roi_viz.i18n
from roi_viz.export.typesetting import FONT_PATH

DEFAULT_SOURCE = "/usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc"
FAMILY_NAME = "Noto Sans CJK SC"
UNICODE_RANGES = "20-17f,391-3c9,2010-2027,2030-203a,2070-209f,2190-2199,2200-230b,25a0-25cf,2713,3000-3011,ff01-ff5e"


def list_common_characters() -> str:
    """Return level 1 of GB 2312."""
    codes = (bytes([row, column]) for row in range(0xB0, 0xD8) for column in range(0xA1, 0xFF))
    return "".join(code.decode("gb2312", "ignore") for code in codes)


def write_subset(source_path: str) -> None:
    font = next(font for font in TTCollection(source_path) if font["name"].getBestFamilyName() == FAMILY_NAME)
    catalogs = "".join(path.read_text("utf-8") for path in Path(roi_viz.i18n.__file__).parent.rglob("*.po"))
    options = subset.Options(layout_features=[], hinting=False, name_IDs=["*"], notdef_outline=True)
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=subset.parse_unicodes(UNICODE_RANGES), text=list_common_characters() + catalogs)
    subsetter.subset(font)
    font.save(FONT_PATH)
    print(f"Wrote {FONT_PATH} ({FONT_PATH.stat().st_size // 1024} KB).")


if __name__ == "__main__":
    write_subset(sys.argv[1] if len(sys.argv) > 1 else DEFAULT_SOURCE)
