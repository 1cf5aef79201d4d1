"""A Weighted Model whose items have titles, so that a person can judge the lists by eye."""

from dataclasses import replace

import numpy as np

from cflib.errors import InputError
from cflib.options.planting import PlantOptions
from cflib.planted.disjoint import weighted
from cflib.planted.instance import Instance

DEPARTMENTS = (
    "tent, sleeping bag, camp stove, head torch, rucksack, trail map",
    "cake tin, rolling pin, whisk, piping bag, proving basket, flour sieve",
    "trowel, watering can, seed tray, secateurs, garden hose, plant pot",
    "bike pump, cycle helmet, saddle bag, inner tube, bike lock, chain oil",
    "dog lead, chew toy, dog bed, dog bowl, dog brush, puppy crate",
    "coffee grinder, espresso cup, milk frother, moka pot, coffee filter, tamper",
    "sketchbook, paint brush, easel, watercolour set, canvas, charcoal stick",
    "guitar strap, capo, guitar tuner, plectrum, amplifier, music stand",
    "baby bib, cot sheet, rattle, pushchair, baby monitor, teething ring",
    "yoga mat, kettlebell, skipping rope, foam roller, dumbbell, gym bag",
)
STYLES = (
    "Classic, Compact, Deluxe, Everyday, Travel, Vintage, Budget, Pro, Eco, "
    "Red, Blue, Green, Black, White, Large, Small, Sturdy"
)


def shop(options: PlantOptions) -> Instance:
    if options.clusters > len(DEPARTMENTS):
        raise InputError(
            f"The shop has {len(DEPARTMENTS)} departments. Lower --clusters, or change --kind."
        )
    instance = weighted(options)
    rng = np.random.default_rng(options.seed)
    titles = [""] * options.items
    members = np.split(instance.weights.indices, instance.weights.indptr[1:-1])
    for products, items in zip(DEPARTMENTS, members, strict=False):
        styled = [f"{s} {p}" for p in products.split(", ") for s in STYLES.split(", ")]
        names = rng.permutation(styled)
        for place, item in enumerate(items):
            edition, name = divmod(place, len(names))
            titles[item] = f"{names[name]} mk {edition + 1}" if edition else str(names[name])
    return replace(instance, titles=titles)
