"""A phenotype as a stack of word clouds, one for each source. A token held by fewer than 11 patients is never shown."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import cycle
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image
from wordcloud import WordCloud

from phenomix.models.protocol import TopicModel

PAPER_COLOURS = {"notes": "#b3202c", "labs": "#1b7837", "medications": "#1f4fa8"}
OTHER_COLOURS = ("#6a3d9a", "#b15900", "#0b7285", "#4d4d4d", "#a61e6d")
FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
# Words are placed on a coarse grid, which is what takes the time, and drawn SCALE times as large.
WIDTH, HEIGHT, SCALE = 200, 64, 2.5
LONGEST = 36  # A longer name would fit at no readable size.


class Phenotypes:
    """A model's phenotypes as they may be shown, which is without their rare tokens."""

    def __init__(self, model: TopicModel) -> None:
        tables, common = model.phenotypes_, model.vocabulary_[~model.vocabulary_["rare"]]
        self.colours = _source_colours(tables)
        self.names = next(iter(tables.values())).index
        self._tables = {
            source: tables[source][common.loc[common["source"] == source, "token"]] for source in self.colours
        }

    def top_tokens(self, phenotype: str, n_tokens: int) -> dict[str, dict[str, float]]:
        """For each source, the probabilities of the phenotype's likeliest tokens."""
        top = {}
        for source, table in self._tables.items():
            probabilities = table.to_numpy()[self.names.get_loc(phenotype)]
            best = np.argsort(-probabilities, kind="stable")[:n_tokens]
            top[source] = dict(zip(table.columns[best], probabilities[best].tolist(), strict=True))
        return top

    def cloud(self, phenotype: str, n_tokens: int = 15) -> Image.Image:
        """Within a source, a likelier token is larger."""
        height = int(HEIGHT * SCALE)
        stack = Image.new("RGB", (int(WIDTH * SCALE), height * len(self.colours)), "white")
        for row, (source, tokens) in enumerate(self.top_tokens(phenotype, n_tokens).items()):
            weights: dict[str, float] = defaultdict(float)
            for token in sorted(filter(tokens.get, tokens)):
                weights[_shorten(token)] += tokens[token]
            if weights:
                stack.paste(_cloud(weights, self.colours[source]), (0, row * height))
        return stack.quantize(64, Image.Quantize.FASTOCTREE)  # A quarter of the bytes in a page.


def _source_colours(sources: Iterable[str]) -> dict[str, str]:
    """Notes red, labs green and medications blue, as in the paper and in its order; then any other source."""
    sources = set(sources)
    others = zip(sorted(sources - set(PAPER_COLOURS)), cycle(OTHER_COLOURS))
    return {source: colour for source, colour in PAPER_COLOURS.items() if source in sources} | dict(others)


def _shorten(token: str) -> str:
    """Keep both ends: a drug's name starts with what matters, and a path through a hierarchy ends with it."""
    token, half = " ".join(token.split()), LONGEST // 2
    return token if len(token) <= LONGEST else f"{token[: half - 1]}\N{HORIZONTAL ELLIPSIS}{token[-half:]}"


def _cloud(weights: dict[str, float], colour: str) -> Image.Image:
    cloud = WordCloud(
        font_path=str(FONT),
        width=WIDTH,
        height=HEIGHT,
        scale=SCALE,
        margin=3,
        prefer_horizontal=1,
        max_font_size=22,
        min_font_size=4,
        background_color="white",
        color_func=lambda *_, **__: colour,
        random_state=0,
    )
    return cloud.generate_from_frequencies(weights).to_image()
