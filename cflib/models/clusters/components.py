"""Connected components by label propagation in DataFrames."""

import logging

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cflib.engine.workspace import Workspace
from cflib.errors import InputError
from cflib.lake.sql import spark_table

log = logging.getLogger(__name__)
# A graph this small runs in one partition, where a round needs no shuffle.
SMALL_GRAPH = 500_000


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
    links = edges.selectExpr("coalesce(src, dst) AS id", "coalesce(dst, src) AS other")
    if vertices is not None:
        _require(vertices, "vertices", "id")
        links = links.union(vertices.selectExpr("id", "id AS other"))
    # Frozen first: edges that changed between rounds would give wrong components silently.
    frozen = workspace.checkpoint(links.where("id IS NOT NULL"))
    found = propagate_labels(frozen, frozen.count(), workspace)
    workspace.release(frozen)
    return found


def propagate_labels(links: DataFrame, most: int, workspace: Workspace) -> DataFrame:
    """In: id, other; at `most` so many rows, which are read once. Out: id, component."""
    small, frozen = most <= SMALL_GRAPH, None
    links = links.coalesce(1) if small else links
    while True:
        previous, frozen = frozen, workspace.checkpoint(_labelled(links))
        state = frozen.coalesce(1) if small else frozen
        # Done when every component is a star: a vertex with a smaller neighbour has no other.
        unsettled = state.where("label < id AND label != largest").count()
        if previous is not None:
            workspace.release(previous)
        log.debug("A round left %d links unsettled", unsettled)
        if not unsettled:
            return state.groupBy("id").agg(F.min("label").alias("component"))
        links = _propagated(state)


def _labelled(links: DataFrame) -> DataFrame:
    """Each link from both ends, with the least id that the end knows and its largest neighbour."""
    both = "inline(array(struct(id, other), struct(other AS id, id AS other)))"
    return (
        links.selectExpr(both)
        .distinct()
        .selectExpr(
            "id",
            "other",
            "least(id, min(other) OVER (PARTITION BY id)) AS label",
            "max(other) OVER (PARTITION BY id) AS largest",
        )
    )


def _propagated(state: DataFrame) -> DataFrame:
    """Hand each label to the vertex's larger neighbours, then the least received to the rest.

    These are the large-star and small-star steps of Kiveris et al. (2014). Labels become the
    next round's links, so they travel twice as far each round and a chain takes O(log n). There
    is no join, whose size estimate Spark would square round after round until planning stalls.
    """
    handed = state.where("other >= id").selectExpr("other AS id", "label")
    received = handed.selectExpr("id", "label", "min(label) OVER (PARTITION BY id) AS least")
    return received.selectExpr("if(label = least, id, label) AS id", "least AS other")


def _require(table: DataFrame, what: str, *names: str) -> None:
    if not set(names) <= {column.lower() for column in spark_table(table).columns}:
        raise InputError(
            f"The {what} have columns {', '.join(table.columns)}. Rename to {' and '.join(names)}."
        )
