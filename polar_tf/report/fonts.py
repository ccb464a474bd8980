"""Fonts for the characters that a figure's main font lacks, such as CJK and emoji."""

import functools
from collections.abc import Iterable
from importlib import resources

import manimgx_fonts
import noto_cjk_sans_jp_regular
from matplotlib import font_manager, patheffects
from matplotlib.text import Text

CJK_FAMILY = "Noto Sans CJK JP"  # it has Chinese and Korean too
_BOLD_STROKE_EMS = 0.05


def add_fallback_fonts(texts: Iterable[Text]) -> set[str]:
    """Extends the font list of each text that needs it, and returns the families added."""
    added_families = set()
    for text in texts:
        font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        codes = {ord(character) for character in text.get_text() if not character.isascii()}
        if missing := {code for code in codes if not font.get_char_index(code)}:
            families = [name for name, provided in _load_fonts().items() if missing & provided]
            if text.get_fontweight() == "bold":  # it may mark significance; these fonts have none
                width = _BOLD_STROKE_EMS * float(text.get_fontsize())
                stroke = patheffects.withStroke(linewidth=width, foreground=text.get_color())
                text.set_path_effects([stroke])
            text.set(fontfamily=[font.family_name, *families], fontweight="normal")
            added_families.update(families)
    return added_families


@functools.cache
def _load_fonts() -> dict[str, set[int]]:
    """Registers the fonts with Matplotlib, and returns their code points by family, best first."""
    noto_paths = sorted(str(path) for path in resources.files(manimgx_fonts).iterdir())
    paths = [
        *(path for path in noto_paths if path.endswith(".ttf") and "Italic" not in path),
        str(noto_cjk_sans_jp_regular.FONT_PATH),
    ]
    for path in paths:
        font_manager.fontManager.addfont(path)
    fonts = map(font_manager.get_font, [*paths, font_manager.findfont("DejaVu Sans")])
    return {font.family_name: set(font.get_charmap()) for font in fonts}
