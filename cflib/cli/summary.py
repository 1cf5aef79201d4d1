"""The closing summary of a job that wrote lists or predictions."""

import math
import sys
from collections.abc import Iterator
from typing import Any

from cflib.cli.context import Context
from cflib.cli.jobs import OutputOptions
from cflib.options.common import RankOptions
from cflib.report.contents import Contents
from cflib.report.text import percent, plain, rule_lines, source_lines
from cflib.stages.counts import dropped_line

# The examples on a terminal take a dozen lines, of three names that fit in 125 columns.
SAMPLE_USERS = 3
SAMPLE_ITEMS = 3
WIDTH = 36
# Whoever asks for one of these wants to know how it fares by the theory.
THEORY_MODELS = ("clusters", "paper", "mixture")


def print_summary(job: Context) -> None:
    results, output = job.results, job.options(OutputOptions).output.rstrip("/")
    lines = [*_input_lines(results), *_model_lines(results)]
    took = f"in {job.display.elapsed:.1f} s."
    if "lists" in results:
        top, users = job.options(RankOptions).top, results["lists"]["users"]
        lines.append(f"Wrote the top {top} for {users:,} users to {output}/recommendations {took}")
        lines += _list_lines(results, job.options(RankOptions).only_seen)
        lines += rule_lines(results)
        if "baskets" in results:
            lines.append(
                f"Wrote what goes together in {results['baskets']:,} baskets to {output}/together."
            )
        # Logs are kept and shared, so people's ids and histories go to a terminal only.
        if sys.stdout.isatty() and job.samples:
            lines += _sample_lines(job.samples)
    elif "audiences" in results:
        counts = results["audiences"]
        whose = f"{counts['rows']:,} users for {counts['items']:,} items"
        lines.append(f"Wrote {whose} to {output}/audiences {took}")
        if missing := sum(table.get("unknown_items", 0) for table in _tables(results, "allow")):
            lines.append(f"{missing:,} items of --allow are unknown to the model, and got none.")
    else:
        counts = results["predictions"]
        lines.append(f"Wrote {counts['pairs']:,} predictions to {output}/predictions {took}")
        if counts["unknown_user"] or counts["unknown_item"]:
            lines.append(
                f"{counts['unknown_user']:,} have an unknown user and {counts['unknown_item']:,} "
                "an unknown item; those rest on the biases."
            )
    if "certificate" in results:
        lines.append(results["certificate"]["sentence"])
    print("\n".join(lines))


def _list_lines(results: dict[str, Any], only_seen: bool) -> Iterator[str]:
    if new := results["lists"]["users_without_history"]:
        yield f"{new:,} of them had no usable history, and got what is popular."
    if none := results["lists"]["users_asked"] - results["lists"]["users"]:
        seen = "no" if only_seen else "every"
        ruled = ", or the rules leave them none" * any(
            t["per"] for t in _tables(results, "allow", "deny")
        )
        yield f"{none:,} more got no list, as they have seen {seen} eligible item{ruled}."
    if "coverage" in (lists := results["lists"]):
        yield (
            f"The lists hold {percent(lists['coverage'])} of the eligible items, and the commonest "
            f"is in {percent(lists['commonest_item_share'])} of them."
        )
    if (replaced := results.get("change", {}).get("items_replaced")) is not None:
        yield f"{replaced:.0%} of the listed items are new since the last run."


def _tables(results: dict[str, Any], *kinds: str) -> list[dict[str, Any]]:
    return [one for one in results.get("rules", {}).get("tables", ()) if one["kind"] in kinds]


def _input_lines(results: dict[str, Any]) -> Iterator[str]:
    yield "Read " + ", ".join(f"{n:,} {name}" for name, n in results["counts"].items()) + "."
    yield from source_lines(results)
    if dropped := results["dropped"]:
        yield dropped_line(dropped)
    if bots := results.get("bots"):
        yield (
            f"{bots:,} users with over 10,000 picks were treated as bots: "
            "they count for less in the fit."
        )


def _model_lines(results: dict[str, Any]) -> Iterator[str]:
    if "summary" in results:
        yield f"Model {results['model']}: {results['summary']}"
    if (
        results.get("model") in THEORY_MODELS
        and results.get("diagnostics", {}).get("clusters", 1) > 1
    ):
        yield _diagnostics_line(results["diagnostics"])
    if quality := results.get("quality"):
        scores = ", ".join(f"{name} {row['ndcg']:.3f}" for name, row in quality["models"].items())
        how = f"{quality['method']}, {quality['users']:,} users"
        yield f"Held-out NDCG@{quality['top']}: {scores} ({how})."
    elif "quality" in results:
        yield "There were too few events to measure held-out quality."


def _diagnostics_line(found: dict[str, Any]) -> str:
    facts = [f"weight ratio {found['weight_ratio']:,.1f}"]
    lower, upper = (f"{found['independence'][end]:.2f}" for end in ("lower", "upper"))
    if lower != "1.00":
        facts.append(f"Gamma {lower}" if lower == upper else f"Gamma {lower} to {upper}")
    if found["compared_clusters"] > 1:
        named = ", ".join(f"{pair['a']} and {pair['b']}" for pair in found["closest_pairs"][:2])
        count = f"nearly indistinguishable pairs: {found['indistinguishable_pairs']:,}"
        facts.append(f"{count} (closest: {named})" if named else count)
    if needed := found["picks_needed"]:
        facts.append(
            f"the worst-case theory asks for 10^{math.log10(needed):.0f} picks a user "
            f"(here {found['picks_per_user']:,.1f})"
        )
    return f"Diagnostics: {'; '.join(facts)}."


def _sample_lines(samples: Contents) -> Iterator[str]:
    for example in samples.lists.examples[:SAMPLE_USERS]:
        yield f"\nUser {plain(example.user, WIDTH)}"
        for verb, items in (("picked", example.history), ("gets", list(example.listed))):
            names = (plain(samples.names[item], WIDTH) for item in items[:SAMPLE_ITEMS])
            yield f"  {verb:<7}{' | '.join(names)}"
