"""Connected components by label propagation in DataFrames."""

import itertools
import logging

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cflib.errors import InputError
from cflib.lake.workspace import Workspace

log = logging.getLogger(__name__)


def connected_components(
    edges: DataFrame, vertices: DataFrame | None = None, workspace: Workspace | None = None
) -> DataFrame:
    """Label each vertex with the smallest id in its component.

    In:  edges src, dst, taken as undirected; vertices id, to add isolated ones. Ids are of any
         type that Spark can sort. A null is no vertex.
    Out: id, component; one row per vertex. It stays valid until `workspace` is closed.
    """
    _require(edges, "edges", "src", "dst")
    workspace = workspace or Workspace(edges.sparkSession)
    ends = edges.selectExpr(
        "inline(array(struct(src AS id, dst AS other), struct(dst AS id, src AS other)))"
    )
    if vertices is not None:
        _require(vertices, "vertices", "id")
        ends = ends.union(vertices.selectExpr("id", "id AS other"))
    # Frozen first: edges that changed between rounds would give wrong components silently.
    links = workspace.freeze(ends.where("id IS NOT NULL").toDF("id", "other"))
    labels = workspace.freeze(links.groupBy("id").agg(F.expr("min(least(id, other)) AS label")))
    for rounds in itertools.count(1):
        previous, labels = labels, workspace.freeze(_propagate(links, labels))
        changed = labels.where("label != old").count()
        workspace.release(previous)
        log.debug("Round %d changed %d labels", rounds, changed, extra={"rounds": rounds})
        # A label never exceeds a neighbour's after a still round, so each edge has equal ends.
        if not changed:
            break
    workspace.release(links)
    return labels.selectExpr("id", "label AS component")


def _propagate(links: DataFrame, labels: DataFrame) -> DataFrame:
    """One round of FastSV (Zhang, Azad and Hu, 2020). Out: id, label, old.

    Each vertex finds the least label's label among itself and its neighbours, takes it, and
    hands it to its own label too. That last step moves whole trees at once, which is what brings
    a chain with shuffled ids down to O(log n) rounds.
    """
    parents = labels.selectExpr("id AS label", "label AS jumped")
    jumped = labels.select("id", "label").join(parents, "label", "inner")
    heard = links.join(jumped.selectExpr("id AS other", "jumped"), "other", "inner")
    own = jumped.select("id", "jumped", "label")
    offers = own.unionByName(heard.select("id", "jumped"), allowMissingColumns=True)
    least = offers.groupBy("id").agg(F.min("jumped").alias("least"), F.max("label").alias("old"))
    taken = least.selectExpr(
        "inline(array(struct(id, least, old), struct(old AS id, least, if(false, old, NULL) AS old)))"
    )
    return taken.groupBy("id").agg(F.min("least").alias("label"), F.max("old").alias("old"))


def _require(table: DataFrame, what: str, *names: str) -> None:
    if not set(names) <= {column.lower() for column in table.columns}:
        raise InputError(
            f"The {what} have columns {', '.join(table.columns)}. Rename to {' and '.join(names)}."
        )
