"""Self-contained HTML pages: one file, nothing fetched."""

import base64
import io
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from phenomix.io.output import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from PIL.Image import Image


def image(figure: "Figure | Image | PathLike[str]") -> str:
    """A data URI for a Matplotlib figure, a Pillow image or a PNG file."""
    buffer = io.BytesIO()
    if isinstance(figure, PathLike):
        buffer.write(Path(figure).read_bytes())
    elif hasattr(figure, "savefig"):
        figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    else:
        figure.save(buffer, format="png")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def number(value: float | None, spec: str = ".3f") -> str:
    """A number for a table's cell; a dash where there is none."""
    return "\N{EN DASH}" if value is None or value != value else format(value, spec)


def render(template: str, path: str | PathLike[str], **context: Any) -> None:
    """Write the page. Every value is escaped, so a user's text stays text."""
    environment = Environment(
        loader=PackageLoader("phenomix.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(image=image, number=number)
    with atomic(path) as draft:
        draft.write_text(environment.get_template(template).render(context), encoding="utf-8")
