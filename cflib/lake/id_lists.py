"""Side inputs: lists of user or item ids, and the catalogue of titles."""

from collections.abc import Iterable
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import DataType

from cflib.columns import find_column, require_column
from cflib.errors import InputError
from cflib.lake.events import ids_as, quoted
from cflib.lake.reading import read_table

Ids = DataFrame | Iterable[Any]


def read_id_list(spark: SparkSession, path: str, role: str, chosen: str | None) -> DataFrame:
    """A file of ids, as a table that `id_column` accepts."""
    return read_table(spark, path)


def id_column(
    spark: SparkSession, ids: Ids, role: str, id_type: DataType, chosen: str | None
) -> DataFrame:
    """Out: one column, named `role`, of type `id_type`; null where an id does not fit that type."""
    if isinstance(ids, str):
        raise InputError(f"Give the {role} ids as a DataFrame or a list, not as the text {ids!r}.")
    if not hasattr(ids, "sparkSession"):
        ids = spark.createDataFrame([(str(one),) for one in ids], f"{role} string")  # type: ignore[union-attr]
    table: DataFrame = ids  # type: ignore[assignment]
    name = _id_name(table, role, chosen)
    return table.selectExpr(f"{ids_as(table, name, id_type)} AS {quoted(role)}")


def titles_of(table: DataFrame, id_type: DataType, item_col: str | None) -> DataFrame:
    """Out: item, title."""
    title = find_column("title", table.columns)
    if title is None:
        raise InputError(
            f"The catalogue has no title column; its columns are {', '.join(table.columns)}. "
            "Name the one with the titles `title`."
        )
    item = ids_as(table, _id_name(table, "item", item_col), id_type)
    return table.selectExpr(f"{item} AS item", f"string({quoted(title)}) AS title")


def _id_name(table: DataFrame, role: str, chosen: str | None) -> str:
    if len(table.columns) == 1:
        return table.columns[0]
    return find_column(role, table.columns, chosen) or require_column(role, table.columns)
