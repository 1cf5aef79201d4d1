"""Side inputs: lists of user or item ids, and the catalogue of titles."""

from collections.abc import Iterable
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from cflib.columns import find_column, is_headerless, is_position, listed, unnamed
from cflib.errors import InputError
from cflib.lake.cleaning.events import ids_as
from cflib.lake.reading.sources import read_table
from cflib.lake.sql import quoted

Ids = DataFrame | Iterable[Any]


def read_id_list(spark: SparkSession, path: str, role: str, chosen: str | None) -> DataFrame:
    """A file of ids, as a table that `id_column` accepts."""
    return read_table(spark, path, named=[chosen] if chosen else [], id_list=True)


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
    if is_headerless(table.columns):
        table = table.select(table.columns[:2]).toDF("item", "title")
    title = find_column("title", table.columns)
    if title is None:
        raise InputError(
            f"The catalogue has no title column; its columns are {listed(table.columns)}. "
            "Name the one with the titles `title`."
        )
    item = ids_as(table, _id_name(table, "item", item_col), id_type)
    return table.selectExpr(f"{item} AS item", f"string({quoted(title)}) AS title")


def titles_for(titles: DataFrame, items: list[Any], length: int) -> dict[Any, str]:
    """The starts of these items' titles. Of several for one item, the first in the alphabet."""
    wanted = titles.where(F.col("item").isin(items)).where("trim(title) != ''")
    first = wanted.groupBy("item").agg(F.expr(f"min(left(trim(title), {length})) AS title"))
    return {row.item: row.title for row in first.collect()}  # one row for each of the items


def _id_name(table: DataFrame, role: str, chosen: str | None) -> str:
    # A column with no name is an index that pandas wrote, or follows a last separator.
    columns = [name for i, name in enumerate(table.columns) if name != unnamed(i)] or table.columns
    if len(columns) == 1:
        return columns[0]
    # A position is one among the events' columns, and says nothing about these.
    for name in (None if is_position(chosen) else chosen, None, "id"):
        if found := find_column(role, columns, name):
            return found
    raise InputError(
        f"The table of {role}s has the columns {listed(columns)}. Give one id a line, or a header "
        f"that names the column of ids `{role}`."
    )
