"""Kleinberg and Sandler's correlation test with statistical thresholds, as joins."""

import math

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

# Two groups are apart when the cosine of their selection vectors is surely under this.
MIN_COSINE = 0.9
# The test can refute little about a light group, which would then join two heavy ones. So a group
# may choose a lighter one only if their cosine is likely to be over this.
LIKELY_COSINE = 0.3
GROUP_SCHEMA = "a int, share double, spread double"
# A proposal is one number: the logarithm of its lift, the partner, and whether it passed.
PARTNERS = 2**23


def group_table(labels: np.ndarray, totals: np.ndarray) -> pa.Table:
    """Out: a (a label), share (of all pairs' ends), spread. `totals` are the items' own ends.

    A group's diagonal lacks its items' pairings with themselves, and so all but the share `spread`.
    """
    grouped = labels >= 0
    sums, squares = (np.bincount(labels[grouped], totals[grouped] ** power) for power in (1, 2))
    groups = np.flatnonzero(sums)
    spreads = np.maximum(1 - squares[groups] / sums[groups] ** 2, 0)
    return pa.table(
        {"a": groups.astype(np.int32), "share": sums[groups] / sums.sum(), "spread": spreads}
    )


def correlated_edges(
    pairs: DataFrame, groups: DataFrame, all_pairs: float, tests: int
) -> DataFrame:
    """Each group proposes its partner of surest lift; the edge stays unless the test rejects it.

    In:  pairs a, b, n between groups, with a <= b; groups as `group_table` gives them.
    Out: src, dst; at most one row per group.
    The test is the paper's cross ratio with a and b as witnesses. A single item has no
    diagonal, so it need only meet its partner more often than chance would have it.
    """
    diagonal = pairs.where("a = b").selectExpr("a", "2 * n AS own")
    groups = groups.join(F.broadcast(diagonal), "a", "left")
    table = pairs.where("a != b").selectExpr(
        "inline(array(struct(a, b, n), struct(b AS a, a AS b, n)))"
    )
    for side in ("a", "b"):
        named = [f"{name} AS {name}_{side}" for name in ("share", "spread", "own")]
        table = table.join(F.broadcast(groups.selectExpr(f"a AS {side}", *named)), side, "inner")

    # The more groups are tested, the further one of them may stray by chance.
    surprise = math.log(max(tests, 100))
    chance = f"({2 * all_pairs}D * share_a * share_b)"
    is_frequent = f"n > {chance} AND n * ln(n / {chance}) - n + {chance} > {surprise / 2}D"
    own_a, own_b = (f"(nvl(own_{side}, 0) + 0.5D)" for side in "ab")
    cosine = f"(n + 0.5D) * sqrt(spread_a * spread_b / ({own_a} * {own_b}))"
    error = f"sqrt(1 / (n + 0.5D) + 0.5D / {own_a} + 0.5D / {own_b})"
    may_choose = (
        f"spread_a < 1e-9 OR share_a <= share_b OR {cosine} * exp(-{error}) > {LIKELY_COSINE}D"
    )
    passes = f"{cosine} * exp({math.sqrt(2 * surprise)}D * {error}) >= {MIN_COSINE}D"
    lift = f"floor(1e6 * (50 + ln(pow(sqrt(n) - 1, 2) / {chance})))"
    accepted = f"if(least(spread_a, spread_b) < 1e-9 OR {passes}, 1, 0)"
    proposal = F.expr(f"max(({lift} * {PARTNERS} + b) * 2 + {accepted}) AS best")
    proposals = table.where(f"{is_frequent} AND ({may_choose})").groupBy("a").agg(proposal)
    return proposals.where("best % 2 = 1").selectExpr(
        "a AS src", f"int(best div 2 % {PARTNERS}) AS dst"
    )
