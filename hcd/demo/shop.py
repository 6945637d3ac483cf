"""A generated shop: an edge joins two products that were bought together."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from consumers.source import EdgeBatch

# Departments, their aisles, and what each aisle sells.
_SHOP = (
    (
        "espresso grinder kettle filter-paper coffee-beans milk-jug tamper",
        "flour yeast loaf-tin rolling-pin whisk proofing-basket",
        "wok rice-cooker soy-sauce cleaver steamer",
    ),
    (
        "tent sleeping-bag stove headlamp backpack trail-map water-filter compass",
        "bike-chain inner-tube helmet saddle pump pedals",
        "climbing-rope chalk harness carabiner",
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
)
_MODELS = 24
# How often a second product is from the same aisle, the same department, or anywhere.
_REACH = (0.9, 0.08, 0.02)


def purchases(batch_size: int, seed: int = 0) -> Iterator[EdgeBatch]:
    """Endless batches. The names give the aisles away to a reader, but hcd sees only the edges."""
    rng = np.random.default_rng(seed)
    aisles = [(department, aisle.split()) for department, texts in enumerate(_SHOP) for aisle in texts]
    products = [
        (f"{kind}-{model}", number, department, 1 / model)
        for number, (department, kinds) in enumerate(aisles)
        for kind in kinds
        for model in range(1, _MODELS + 1)
    ]
    names, aisle, department, popularity = (np.array(column) for column in zip(*products, strict=True))
    names_column = pa.array(names)
    # Products are listed by aisle, so an aisle or a department is a range of the running total of popularity.
    total = np.r_[0, np.cumsum(popularity)]
    groups = np.stack([aisle, department, np.zeros_like(aisle)])
    low = np.stack([total[np.searchsorted(group, group, "left")] for group in groups])
    high = np.stack([total[np.searchsorted(group, group, "right")] for group in groups])

    def pick(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return np.searchsorted(total, rng.uniform(low, high), "right") - 1

    while True:
        first = pick(np.zeros(batch_size), total[-1])
        reach = rng.choice(len(_REACH), batch_size, p=_REACH)
        second = pick(low[reach, first], high[reach, first])
        yield EdgeBatch(names_column.take(first), names_column.take(second), None, None, batch_size)
