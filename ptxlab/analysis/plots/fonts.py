"""The figures' font: matplotlib's DejaVu Sans, cut down to the characters that figures mostly use.

A PDF embeds the glyphs that it uses, and picking them from the whole font takes as long as all the rest of
drawing and saving a figure. So a small copy is made once and kept beside matplotlib's own list of fonts.
"""

import io
from functools import cache
from pathlib import Path

import matplotlib as mpl
from matplotlib.font_manager import FontEntry, fontManager

from ptxlab.errors import Error
from ptxlab.files import digest, stamp, write_atomically

_WHOLE, _SMALL = "DejaVu Sans", "ptxlab Sans"
_FILES = {400: "DejaVuSans.ttf", 700: "DejaVuSans-Bold.ttf"}  # by weight
_CHARACTERS = "".join(map(chr, range(32, 127))) + "×µ±–−…←→∞ρ"


@cache
def families() -> tuple[str, ...]:
    """For `font.family`. Any other character comes from the whole font."""
    for weight, name in _FILES.items():
        whole = Path(mpl.get_data_path(), "fonts", "ttf", name)
        small = Path(mpl.get_cachedir(), f"ptxlab-{digest(mpl.__version__, _CHARACTERS)}-{name}")
        try:
            if not stamp(small):
                write_atomically(small, _cut_down(whole))
        except (OSError, Error):  # a distribution may keep its fonts elsewhere, and a disk may be full
            return (_WHOLE,)
        fontManager.ttflist.append(FontEntry(fname=str(small), name=_SMALL, weight=weight, size="scalable"))
    return _SMALL, _WHOLE


def _cut_down(path: Path) -> bytes:
    from fontTools import subset

    options = subset.Options(glyph_names=True, notdef_outline=True, hinting=False, legacy_kern=True)
    options.name_IDs += [13, 14]  # the licence
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    file, subsetter = io.BytesIO(), subset.Subsetter(options)
    with subset.load_font(path, options) as font:
        subsetter.populate(text=_CHARACTERS)
        subsetter.subset(font)
        # A PDF tells its fonts apart by this name.
        for record in font["name"].names:
            if record.nameID == 6:
                record.string = f"{record}-Small"
        font.save(file)
    return file.getvalue()
