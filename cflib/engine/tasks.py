"""How many tasks share some work. No result depends on it."""

import math

from pyspark.sql import SparkSession

from cflib.lake.systems import is_connect, is_local

# Assumed where the cores cannot be seen, or where more are added as tasks wait.
ELASTIC_WIDTH = 64
PARALLELISM = "spark.default.parallelism"


def width(spark: SparkSession) -> int:
    """The tasks that can run at once."""
    if is_connect(spark):
        return ELASTIC_WIDTH
    context = spark.sparkContext
    settings = context.getConf()
    grows = settings.get("spark.dynamicAllocation.enabled", "false").lower() == "true"
    if grows and not is_local(spark) and not settings.contains(PARALLELISM):
        return max(context.defaultParallelism, ELASTIC_WIDTH)
    return context.defaultParallelism


def task_count(spark: SparkSession, parts: int, least: float = 1) -> int:
    """A power of two that keeps the cores busy, for a power of two of equal parts."""
    cores = width(spark)
    # Tasks that do not come out even are made smaller, so that the last wave is short.
    wanted = max(cores if cores.bit_count() == 1 else 2 * cores, least)
    return min(power_of_two(wanted), parts)


def power_of_two(least: float) -> int:
    return 1 << (max(math.ceil(least), 1) - 1).bit_length()
