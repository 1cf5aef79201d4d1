import numpy as np

from cflib.engine import shipping
from cflib.engine.distributed import Distributed


def test_a_large_closure_reaches_the_executors(spark):
    large = np.random.default_rng(0).integers(0, 256, 2 * shipping.MAX_INLINE_BYTES, np.uint8)
    sums = Distributed.numbered(spark, 2).map(lambda half: int(large[half::2].sum()))
    assert sums.total() == large.sum()
