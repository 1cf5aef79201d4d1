"""Utility over the Bayes ceiling on planted instances, from easy to hopeless."""

import argparse

import cflib
from cflib.cli.session import spark_session

FIELDS = ("users", "items", "clusters", "picks", "steepness", "alpha")
INSTANCES = (
    (3000, 500, 5, 5, 1.0, 0.5),
    (3000, 1000, 20, 20, 0.0, 0.5),
    (3000, 2000, 200, 100, 1.0, 0.02),
    (3000, 2000, 200, 20, 1.0, 0.1),
    (3000, 2000, 200, 5, 1.0, 0.5),
    (20_000, 5000, 50, 5, 1.0, 0.02),
    (20_000, 5000, 50, 20, 1.0, 0.5),
    (20_000, 4000, 200, 100, 0.0, 0.5),
    (100_000, 2000, 20, 5, 3.0, 0.5),
    (100_000, 10_000, 200, 10, 1.0, 0.1),
    (100_000, 50_000, 50, 20, 0.0, 0.1),
    (1_000_000, 20_000, 200, 5, 0.5, 0.02),
    (1_000_000, 20_000, 100, 5, 1.0, 0.5),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="auto,clusters,popular")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rows", type=int, nargs="*", default=range(len(INSTANCES)))
    args = parser.parse_args()
    print("|", " | ".join([*FIELDS, *args.models.split(","), "clusters found"]), "|")
    with spark_session("evaluate", {"verbose": False, "memory": None}) as spark:
        for instance in (INSTANCES[row] for row in args.rows):
            planted = cflib.simulate(
                spark, seed=args.seed, **dict(zip(FIELDS, instance, strict=True))
            )
            found = cflib.evaluate(planted.events, truth=planted.truth, models=args.models).models
            shares = [f"{row['of_ceiling']:.2%}" for row in found.values()]
            clusters = max(row["clusters"] for row in found.values())
            print(
                "|",
                " | ".join([*(f"{n:,}" for n in instance), *shares, str(clusters)]),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
