"""The closing summary of a job that wrote lists."""

import math
import sys
from collections.abc import Iterator
from typing import Any

from pyspark.sql import functions as F

from cflib.cli.context import Context
from cflib.cli.lists import Request
from cflib.lake.events import with_id_type
from cflib.lake.files import Location
from cflib.models.model import Model

SAMPLE_USERS = 3
SAMPLE_ITEMS = 3


def print_lists_summary(job: Context, model: Model, request: Request) -> None:
    results, output = job.results, job.settings["output"].rstrip("/")
    lines = [
        *fit_lines(model, results),
        f"Wrote the top {job.settings['top']} for {results['lists']['users']:,} users to "
        f"{output}/recommendations in {job.display.elapsed:.1f} s.",
    ]
    if new := results["lists"]["users_without_history"]:
        lines.append(f"{new:,} of them had no usable history, and got what is popular.")
    if (replaced := results.get("change", {}).get("items_replaced")) is not None:
        lines.append(f"{replaced:.0%} of the listed items are new since the last run.")
    print("\n".join(lines))
    # Logs are kept and shared, so people's ids and histories go to a terminal only.
    if sys.stdout.isatty():
        print("\n".join(_sample_lines(job, model, request)))


def fit_lines(model: Model, results: dict[str, Any]) -> list[str]:
    return [*_input_lines(results), *_model_lines(model, results)]


def _input_lines(results: dict[str, Any]) -> Iterator[str]:
    yield "Read " + ", ".join(f"{n:,} {name}" for name, n in results["counts"].items()) + "."
    if dropped := results["dropped"]:
        reasons = ", ".join(f"{why}: {rows:,}" for why, rows in dropped.items())
        yield f"Dropped {sum(dropped.values()):,} rows ({reasons})."
    if bots := results.get("bots"):
        yield (
            f"{bots:,} users with over 10,000 picks were treated as bots: "
            "they count for less in the fit."
        )


def _model_lines(model: Model, results: dict[str, Any]) -> Iterator[str]:
    if "summary" in results:
        yield f"Model {model.name}: {results['summary']}"
    if results.get("diagnostics", {}).get("clusters", 1) > 1:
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


def _sample_lines(job: Context, model: Model, request: Request) -> Iterator[str]:
    lists = job.spark.read.parquet(
        (Location(job.spark, job.settings["output"]) / "recommendations").uri
    )
    first = lists.where(f"rank <= {SAMPLE_ITEMS}").limit(100 * SAMPLE_ITEMS).collect()
    users = [row.user for row in first if row["rank"] == 1][:: 100 // SAMPLE_USERS][:SAMPLE_USERS]
    events = with_id_type(request.events.where("problem = 0"), "item", model.catalogue.id_type)
    picked = events.where(F.col("user").isin(users) & F.col("item").isNotNull())
    past = (
        picked.groupBy("user", "item")
        .count()
        .orderBy(F.desc("count"), "item")
        .limit(5000)
        .collect()
    )
    shown = {
        (user, verb): [row.item for row in rows if row.user == user][:SAMPLE_ITEMS]
        for user in users
        for verb, rows in (("picked", past), ("gets", first))
    }
    titles = {}
    if request.titles is not None:
        wanted = F.col("item").isin([item for items in shown.values() for item in items])
        titles = {row.item: row.title for row in request.titles.where(wanted).collect()}
    for (user, verb), items in shown.items():
        if verb == "picked":
            yield f"\nUser {_printable(user)}"
        yield f"  {verb:<7}" + " | ".join(_printable(titles.get(item) or item) for item in items)


def _printable(value: object) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else " " for c in str(value)).strip()[:36]
