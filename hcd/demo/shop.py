"""A generated shop: an edge joins two products that were bought together. It changes, so that versions differ."""

import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from consumers.source import EdgeBatch

# Departments, their aisles, and what each aisle sells. The last aisle opens late.
_SHOP = (
    (
        "espresso grinder kettle filter-paper coffee-beans milk-jug tamper",
        "flour yeast loaf-tin rolling-pin whisk proofing-basket",
        "wok rice-cooker soy-sauce cleaver steamer",
    ),
    (
        "trowel compost tomato-seeds watering-can pruner plant-pot",
        "drill screws sandpaper chisel wood-glue clamp handsaw",
    ),
    (
        "guitar-strings capo amplifier plectrum tuner",
        "watercolour sketchbook brush easel charcoal",
        "yarn knitting-needles buttons thread",
    ),
    (
        "tent sleeping-bag stove headlamp backpack trail-map water-filter compass",
        "bike-chain inner-tube helmet saddle pump pedals",
        "climbing-rope chalk harness carabiner",
        "telescope eyepiece star-chart",
    ),
)
_MODELS = 24
# How often a second product is from the same aisle, the same department, or anywhere.
_REACH = (0.9, 0.08, 0.02)

# The story, in batches. After the opening come a ring of gift cards, the last aisle, and one fad after another.
OPENING_BATCHES = 60
_RING_FROM, _LAST_AISLE_FROM, _FAD_LASTS = OPENING_BATCHES + 30, OPENING_BATCHES + 70, 10
_RING_SIZE, _RING_SHARE, _FAD_SHARE = 9, 0.03, 0.02
_RING_LEAKS = 0.02  # how often a gift card is bought with an ordinary product


class _Shop:
    """Products are numbered by aisle, so an aisle or a department is a range of the running total of popularity."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        aisles = [(department, aisle.split()) for department, texts in enumerate(_SHOP) for aisle in texts]
        products = [
            (f"{kind}-{model}", number, department, 1 / model)
            for number, (department, kinds) in enumerate(aisles)
            for kind in kinds
            for model in range(1, _MODELS + 1)
        ]
        names, self._aisle, department, self._popularity = (np.array(column) for column in zip(*products, strict=True))
        self.names = pa.array([*names, *(f"gift-card-{card}" for card in range(1, _RING_SIZE + 1))])
        self._groups = np.stack([self._aisle, department, np.zeros_like(department)])  # as in _REACH
        self.open_aisles(len(aisles) - 1)

    def open_aisles(self, count: int | None = None) -> None:
        is_open = True if count is None else self._aisle < count
        self._total = np.r_[0, np.cumsum(self._popularity * is_open)]
        self._low, self._high = (
            np.stack([self._total[np.searchsorted(group, group, side)] for group in self._groups])
            for side in ("left", "right")
        )

    def anything(self, count: int) -> np.ndarray:
        return self._pick(np.zeros(count), self._total[-1])

    def ordinary(self, count: int) -> np.ndarray:
        first = self.anything(count)
        return np.stack([first, self._near(first)])

    def ring(self, count: int) -> np.ndarray:
        """Gift cards that are bought with each other, and hardly with anything else."""
        first = self._random.integers(_RING_SIZE, size=count)
        second = (first + self._random.integers(1, _RING_SIZE, count)) % _RING_SIZE
        cards = len(self._aisle) + np.stack([first, second])
        cards[1] = np.where(self._random.random(count) < _RING_LEAKS, self.anything(count), cards[1])
        return cards

    def new_fad(self) -> tuple[int, int]:
        """An obscure product, and one whose buyers take to it."""
        obscure = np.flatnonzero((self._popularity < 2 / _MODELS) & (np.diff(self._total) > 0))
        return self._random.choice(obscure), self.anything(1)[0]

    def fad(self, count: int, product: int, host: int) -> np.ndarray:
        return np.stack([np.full(count, product), self._near(np.full(count, host))])

    def _near(self, products: np.ndarray) -> np.ndarray:
        reach = self._random.choice(len(_REACH), len(products), p=_REACH)
        return self._pick(self._low[reach, products], self._high[reach, products])

    def _pick(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._total, self._random.uniform(low, high), "right") - 1


def purchases(batch_size: int, seed: int = 0) -> Iterator[EdgeBatch]:
    """Endless batches. The names give the aisles away to a reader, but hcd sees only the edges."""
    shop = _Shop(np.random.default_rng(seed))
    for batch in itertools.count():
        if batch == _LAST_AISLE_FROM:
            shop.open_aisles()
        if batch % _FAD_LASTS == 0:
            fad = shop.new_fad()
        in_ring = round(_RING_SHARE * batch_size) * (batch >= _RING_FROM)
        in_fad = round(_FAD_SHARE * batch_size) * (batch >= OPENING_BATCHES)
        pairs = [shop.ordinary(batch_size - in_ring - in_fad), shop.ring(in_ring), shop.fad(in_fad, *fad)]
        first, second = np.concatenate(pairs, axis=1)
        yield EdgeBatch(shop.names.take(first), shop.names.take(second), None, None, batch_size)
