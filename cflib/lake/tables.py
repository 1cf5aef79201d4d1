"""Copying a result to a catalog table."""

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from cflib.errors import InputError
from cflib.lake.files import first_line

# A comment on a column is created with the table in one step, which a table property is not.
MARK = "Written by cflib"


def check_table(spark: SparkSession, name: str, overwrite: bool) -> None:
    """Refuse a table that cannot be written, or that is not cflib's to replace."""
    database = name.rpartition(".")[0]
    try:
        if database and not spark.catalog.databaseExists(database):
            raise InputError(
                f"There is no database {database}. Create it, or change --output-table."
            )
        if not spark.catalog.tableExists(name):
            return
        comments = [column.metadata.get("comment") for column in spark.table(name).schema]
    except PySparkException as error:
        cause = first_line(error)
        raise InputError(f"Cannot use table {name!r}: {cause}. Check --output-table.") from error
    if MARK not in comments:
        raise InputError(f"cflib did not write the table {name}. Choose another --output-table.")
    if not overwrite:
        raise InputError(f"The table {name} already exists. Choose another, or add --overwrite.")


def write_table(rows: DataFrame, name: str) -> None:
    rows.withMetadata("item", {"comment": MARK}).write.mode("overwrite").saveAsTable(name)
