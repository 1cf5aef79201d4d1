"""Reasons not to publish: they keep yesterday's lists when today's would be worse."""

from typing import Any

from cflib.errors import InputError


def refuse_half_loaded(earlier: dict[str, Any], results: dict[str, Any], output: str) -> None:
    """Compare this run's counts so far with the run.json of the result that it would replace."""
    before, now = _counts(earlier), _counts(results)
    signs = [
        f"{name} fell from {before[name]:,} to {now[name]:,}"
        for name in ("events", "ratings", "users")
        if name in before and name in now and now[name] < before[name] / 2
    ]
    dropped = sum(results.get("dropped", {}).values())
    usable = now.get("events", now.get("ratings"))
    if usable is not None and dropped > usable:
        signs.append(f"{dropped:,} of {dropped + usable:,} rows were dropped")
    if signs:
        raise InputError(
            f"The input looks half loaded: {' and '.join(signs)}. {output} was left as it was. "
            "Check the input, or add --force."
        )


def refuse_low_quality(results: dict[str, Any], minimum: float) -> None:
    quality = results["quality"]
    if quality is None:
        raise InputError(
            "There are too few events to measure quality, so --min-quality cannot be met and "
            "nothing was published. Check the input, or drop the option."
        )
    if (ndcg := quality["models"][results["model"]]["ndcg"]) < minimum:
        raise InputError(
            f"Held-out NDCG@{quality['top']} is {ndcg:.4f}, under --min-quality {minimum:g}, so "
            "nothing was published. Check the input, or lower the option."
        )


def _counts(results: dict[str, Any]) -> dict[str, int]:
    """A job that fits nothing counts only the users who get lists."""
    listed = {"users": results["lists"]["users"]} if "lists" in results else {}
    return listed | results.get("counts", {})
