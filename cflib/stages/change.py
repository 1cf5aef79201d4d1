"""How far one run's lists are from another's."""

from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

COMPARED_USERS = 20_000


def list_change(old: DataFrame, new: DataFrame, users: int) -> dict[str, Any]:
    """Shares, measured on a hashed sample of about COMPARED_USERS out of the new lists' `users`.

    In: user, item, rank.
    """

    def lists(table: DataFrame, name: str) -> DataFrame:
        sampled = f"pmod(xxhash64(string(user)), {users // COMPARED_USERS + 1}) = 0"
        rows = table.where(sampled).selectExpr("string(user) AS user", "string(item) AS item")
        return rows.groupBy("user").agg(F.collect_set("item").alias(name))

    both = lists(new, "new").join(lists(old, "old"), "user", "full")
    replaced = "size(array_except(new, old)) / size(new)"
    return (
        both.selectExpr(
            "count_if(new IS NOT NULL AND old IS NOT NULL) AS users_compared",
            f"avg(if(new IS NULL OR old IS NULL, NULL, {replaced})) AS items_replaced",
            "try_divide(count_if(old IS NULL), count(new)) AS users_added",
            "try_divide(count_if(new IS NULL), count(old)) AS users_gone",
        )
        .collect()[0]
        .asDict()
    )
