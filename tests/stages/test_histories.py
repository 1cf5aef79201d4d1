import pickle
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest

import cflib
from cflib.engine import tasks
from cflib.models.auto import item_blocks, validation
from cflib.pipeline import ListPipeline
from cflib.ranking import audience
from cflib.stages import grouping, scan


@contextmanager
def histories_of(table, **options):
    pipeline = ListPipeline.pick(options)
    with pipeline.workspace(table) as workspace:
        yield pipeline.group(pipeline.count(table, workspace), workspace)


def test_a_part_of_the_users_is_counted_and_sampled_as_a_log_of_its_own(spark):
    table = spark.range(40_000).selectExpr("id % 8000 AS user", "id % 7 AS item")
    with histories_of(table) as histories:

        def users(blocks):
            return {
                user for ids in blocks.map(lambda b: b.users.to_pylist()).collect() for user in ids
            }

        assert histories.cut_to(30_000) is histories
        part = histories.cut_to(13_000)  # a third, which four blocks round up to a half
        kept = users(part.blocks)
        assert kept == users(histories.sample(0.5))
        assert part.statistics.users == len(kept)
        events = np.flatnonzero(np.isin(np.arange(40_000) % 8000, list(kept)))
        assert part.counts.tolist() == np.bincount(events % 7).tolist()
        assert users(part.sample(0.3)) == users(histories.sample(0.15))


def test_neither_a_bot_nor_events_that_are_only_seen_make_a_log_large(spark):
    user, rating = "if(id < 20000, -1, id % 500)", "if(id < 21000, 5, 1)"
    table = spark.range(40_000).selectExpr(f"{user} AS user", "id AS item", f"{rating} AS rating")
    with histories_of(table, min_rating=3) as histories:
        statistics = histories.statistics
        assert (statistics.entries, statistics.liked, statistics.interactions) == (
            40_000,
            21_000,
            2000,
        )
        assert histories.cut_to(1500) is histories


def test_a_part_with_too_few_returning_users_gives_way_to_the_whole_log(spark, monkeypatch):
    monkeypatch.setattr(validation, "TRIAL_INTERACTIONS", 1000)
    user = "if(id % 100 = 0, int(id / 100) % 300, 1000 + id)"  # only these 300 come back
    table = spark.range(40_000).selectExpr(f"{user} AS user", "id % 7 AS item", "id AS time")
    monkeypatch.setattr(validation, "MIN_RETURNING_USERS", 30)
    with histories_of(table) as histories:
        chosen = validation.choose_validation(histories, None)
        assert (chosen.split, len(chosen.cases), chosen.inner.blocks.keys) == ("time", 40, 4)


def test_a_repeat_that_is_held_out_is_not_fitted_on(spark):
    table = spark.range(4000).selectExpr("id % 200 AS user", "id % 33 AS item", "3 AS count")
    with histories_of(table, count_col="count") as histories:
        chosen = validation.choose_validation(histories, None)
        (inner,), train = chosen.inner.blocks.collect(), chosen.cases.train
    assert set(train.counts) == {2, 3}
    assert inner.take(np.flatnonzero(np.isin(inner.keys, train.keys))).counts.tolist() == (
        train.counts.tolist()
    )


def test_relayed_events_make_the_same_blocks(spark, monkeypatch):
    table = spark.range(0, 30_000, 1, 3).selectExpr("id % 4001 AS user", "id % 7 AS item")
    monkeypatch.setattr(tasks, "width", lambda _: 4)

    def blocks():
        with histories_of(table) as histories:
            assert histories.blocks.frame.rdd.getNumPartitions() == 4
            found = histories.blocks.collect()
        return [(b.users.to_pylist(), b.starts.tolist(), b.items.tolist()) for b in found]

    direct = blocks()
    monkeypatch.setattr(grouping, "MAX_FAN_OUT", 2)
    assert blocks() == direct


@pytest.mark.parametrize(
    ("cores", "least", "wanted"), [(1, 1, 1), (2, 5, 8), (6, 1, 16), (64, 8, 64), (500, 8, 64)]
)
def test_tasks_follow_the_cores_up_to_the_blocks(monkeypatch, cores, least, wanted):
    monkeypatch.setattr(tasks, "width", lambda _: cores)
    assert tasks.task_count(None, 64, least) == wanted


@pytest.mark.parametrize("model", ["clusters", pytest.param("auto", marks=pytest.mark.full)])
def test_lists_are_the_same_on_few_cores_and_on_many(spark, monkeypatch, model):
    monkeypatch.setattr(item_blocks, "ONE_BLOCK", 100)
    monkeypatch.setattr(item_blocks, "SHARD_ITEMS", 100)
    monkeypatch.setattr(item_blocks, "CORE_SIZES", (15, 15))
    monkeypatch.setattr(grouping, "SMALL_BLOCK", 3000)
    monkeypatch.setattr(audience, "MOST_SCORES", 300_000)
    item = "(id % 3000 % 100 * 3 + pmod(hash(id), 9)) % 300"
    columns = "id % 3000 AS user", f"{item} AS item", "id AS time", "id div 9000 AS basket"
    table = spark.range(21_000).selectExpr(*columns)
    found = []
    for cores in (2, 16):
        monkeypatch.setattr(tasks, "width", lambda _, cores=cores: cores)
        monkeypatch.setattr(item_blocks, "width", tasks.width)
        fitted = cflib.fit(table, model, basket_col="basket")
        results = fitted.recommend(table, 3), fitted.audience(table, 3), fitted.together()
        found.append([sorted(rows.collect()) for rows in results])
    assert len(found[0][0]) == 9000
    assert found[0] == found[1]


def test_the_totals_of_many_items_take_no_more_room_than_their_rows():
    ids = np.arange(400_000)
    events = pa.record_batch({"user": ids, "item": ids, "problem": np.zeros(len(ids), np.int8)})
    sizes = [len(pickle.dumps(row)) for key, row in scan._scan([events]) if key == scan.OF_TOTALS]
    assert sum(sizes) < 40 * len(ids)
    assert max(sizes) < 40 * scan.TOTALS_PER_ROW
