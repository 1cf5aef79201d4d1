"""What every model promises."""

import json
from decimal import Decimal

import pytest
from chispa import assert_df_equality
from helpers import lists_of, planted_rows
from pyspark.sql import functions as F

import cflib
from cflib.lake.systems import is_connect
from cflib.options.models import BASELINES, MODELS

# 600 users are too few for `paper` to place every item, unless any pair seen makes an edge.
OPTIONS = {"paper": {"published_constants": True, "tau": 100}}


@pytest.fixture(scope="module", params=[name for name in MODELS if name not in BASELINES[1:]])
def model(request, planted):
    return cflib.fit(planted, request.param, **OPTIONS.get(request.param, {}))


@pytest.fixture(scope="module")
def lists(model, planted):
    return lists_of(model.recommend(planted, top=5))


def events_of(spark, rows, schema="user long, item long"):
    return spark.createDataFrame(rows, schema)


def test_every_user_gets_distinct_unseen_items(lists):
    seen = set(planted_rows())
    assert sorted(lists) == list(range(600))
    assert all(len(set(items)) == 5 for items in lists.values())
    assert not any((user, item) in seen for user, items in lists.items() for item in items)


def test_lists_come_from_the_users_own_cluster(model, lists):
    own = sum(item // 20 == user % 3 for user, items in lists.items() for item in items) / 3000
    assert own < 0.5 if model.name == "popular" else own > 0.99


def test_the_same_lists_from_shuffled_rows_with_ids_as_text(model, planted, lists):
    twin = planted.selectExpr("string(user) AS user", "string(item) AS item")
    twin = twin.orderBy(F.xxhash64("item", "user")).repartition(5)
    refitted = cflib.fit(twin, model.name, **OPTIONS.get(model.name, {}))
    found = lists_of(refitted.recommend(twin, top=5))
    assert found == {str(user): list(map(str, items)) for user, items in lists.items()}


def test_a_saved_model_gives_the_same_lists(spark, model, planted, tmp_path):
    model.save(tmp_path / "model")
    loaded = cflib.load(spark, tmp_path / "model")
    assert_df_equality(loaded.recommend(planted), model.recommend(planted), ignore_row_order=True)
    assert loaded.findings == json.loads(json.dumps(model.findings))


def test_lists_are_short_only_when_items_run_out(spark, model):
    events = events_of(spark, [(1, item) for item in range(60)] + [(2, 0)])
    assert {u: len(items) for u, items in lists_of(model.recommend(events, 100)).items()} == {2: 59}
    assert len(lists_of(model.recommend(events, 100, include_seen=True))[1]) == 60


def test_lists_of_repeats_hold_the_users_own_items_at_their_usual_scores(spark, model):
    events = events_of(spark, [(1, 3), (1, 25), (1, 25), (1, 59), (2, 999)])
    own = model.recommend(events, only_seen=True, deny=[59]).collect()
    usual = {
        row.item: row.score
        for row in model.recommend(events, 60, include_seen=True).where("user = 1").collect()
    }
    assert {(row.user, row.item): row.score for row in own} == pytest.approx(
        {(1, 3): usual[3], (1, 25): usual[25]}, rel=1e-5
    )


def test_new_users_get_what_is_popular(spark, model):
    events = events_of(spark, [(1, 0), (2, 999), (4, 0)])
    found = lists_of(model.recommend(events, top=3, users=[1, 2, 3]))
    assert sorted(found) == [1, 2, 3]
    assert sorted(found[2]) == sorted(found[3]) == [0, 20, 40]


def test_allow_and_deny_apply_before_the_cut(model, planted):
    allow, seen = [17, 18, 19, 37, 38, 39, 59], set(planted_rows())
    found = lists_of(model.recommend(planted, top=6, allow=["1000", *allow], deny=[59]))
    for user, items in found.items():
        assert set(items) == {item for item in allow[:6] if (user, item) not in seen}


def test_reasons_are_past_picks_that_add_to_the_score(model, planted, lists):
    explained, seen = model.recommend(planted, top=5, explain=True), set(planted_rows())
    assert lists_of(explained) == lists
    rows = explained.collect()
    for row in rows:
        parts = [reason.contribution for reason in row.because]
        assert all((row.user, reason.item) in seen for reason in row.because)
        assert parts == sorted(parts, reverse=True) and len(parts) <= 3
        assert all(part > 0 for part in parts)
    assert any(row.because for row in rows) == (model.name != "popular")


def test_similar_items_and_clusters_cover_the_catalogue(model):
    similar = lists_of(model.similar(top=4), "item", "similar")
    assert sorted(similar) == list(range(60))
    assert all(item not in others and len(others) == 4 for item, others in similar.items())
    if model.name != "popular":
        assert all(other // 20 == item // 20 for item in similar for other in similar[item])
    sums = model.clusters().groupBy("cluster").sum("weight").collect()
    assert [row[1] for row in sums] == pytest.approx([1] * len(sums), abs=1e-4)


def test_no_events_give_no_lists(model, planted):
    assert model.recommend(planted.limit(0)).collect() == []


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(1, 5)], {}),
        ([(1, 5), (1, 6), (1, 6)], {}),
        ([(1, 5), (2, 5)], {}),
        ([(1, 5), (2, 6), (3, 6)], {1: [6], 2: [5], 3: [5]}),
    ],
    ids=["one event", "one user", "one item", "one pick each"],
)
def test_tiny_inputs(spark, model, rows, expected):
    events = events_of(spark, rows)
    assert lists_of(cflib.fit(events, model.name).recommend(events)) == expected


@pytest.mark.parametrize(
    ("id_type", "ids"),
    [
        ("tinyint", [1, -2]),
        ("smallint", [2**15 - 1, 0]),
        ("int", [2**31 - 1, -(2**31)]),
        ("long", [2**63 - 1, 2**63 - 2]),
        ("decimal(20,0)", [Decimal(2**64 - 1), Decimal(2**64 - 2)]),
        ("string", ["007", "7"]),
    ],
)
def test_ids_keep_their_values_and_types(spark, tmp_path, id_type, ids):
    events = events_of(spark, [(one, one) for one in ids], f"user {id_type}, item {id_type}")
    cflib.fit(events, "popular").save(tmp_path / "model")
    found = cflib.load(spark, tmp_path / "model").recommend(events)
    assert found.dtypes[:2] == events.dtypes
    assert lists_of(found) == {ids[0]: [ids[1]], ids[1]: [ids[0]]}


def test_equal_scores_go_to_the_smaller_text(spark):
    events = events_of(spark, [(1, 9), (2, 10), (3, 8), (4, 7)])
    assert lists_of(cflib.fit(events, "popular").recommend(events))[4] == [10, 8, 9]


def test_a_fit_leaves_the_session_as_it_was(spark, planted):
    def state():
        # A Connect client cannot see what the server has stored.
        stored = () if is_connect(spark) else spark.sparkContext._jsc.getPersistentRDDs().keySet()
        return set(stored), spark.sql("SET").collect()

    stored, settings = state()
    cflib.fit(planted, "clusters")
    assert state()[0] <= stored
    assert state()[1] == settings


def test_a_misspelt_option_is_refused(planted):
    with pytest.raises(cflib.InputError, match="Did you mean 'user_col'"):
        cflib.fit(planted, usercol="user")


def test_the_ranker_agrees_with_the_batch_of_a_saved_model(model, planted, tmp_path):
    model.save(tmp_path / "model")
    ranker, rules = cflib.Ranker.load(tmp_path / "model"), {"allow": range(50), "deny": [0, 21]}
    batch = model.recommend(planted, 4, users=[*range(30), 9999], explain=True, **rules)
    rows = batch.sort("user", "rank").collect()
    for user in {row.user for row in rows}:
        history = [item for owner, item in planted_rows() if owner == user]
        found = ranker.recommend(history, 4, explain=True, **rules)
        expected = [row for row in rows if row.user == user]
        assert [(item, [pick for pick, _ in why]) for item, _, why in found] == [
            (row.item, [reason.item for reason in row.because]) for row in expected
        ]
        assert [one[1] for one in found] == pytest.approx([row.score for row in expected], rel=1e-5)
    similar = lists_of(model.similar(3, **rules), "item", "similar")
    assert {i: [one for one, _ in ranker.similar(i, 3, **rules)] for i in range(60)} == similar
