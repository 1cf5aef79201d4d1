"""cflib as a `pyspark.ml` Estimator and Model, with the interface of ALS."""

from cflib.ml.estimator import Recommender
from cflib.ml.model import RecommenderModel

__all__ = ["Recommender", "RecommenderModel"]
