import numpy as np

from cflib.fitting import counted_events, stored_histories


def test_a_part_of_the_users_is_counted_and_sampled_as_a_log_of_its_own(spark):
    table = spark.range(40_000).selectExpr("id % 8000 AS user", "id % 7 AS item")
    with stored_histories(*counted_events(table, {}), {}) as histories:

        def users(blocks):
            return {
                user for ids in blocks.map(lambda b: b.users.to_pylist()).collect() for user in ids
            }

        assert histories.cut_to(30_000) is histories
        part = histories.cut_to(13_000)  # a third, which four blocks round up to a half
        kept = users(part.blocks)
        assert kept == users(histories.sample(0.5))
        assert part.survey.users == len(kept)
        events = np.flatnonzero(np.isin(np.arange(40_000) % 8000, list(kept)))
        assert part.counts.tolist() == np.bincount(events % 7).tolist()
        assert users(part.sample(0.3)) == users(histories.sample(0.15))
