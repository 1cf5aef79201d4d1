"""Every model by name, and every class that a saved model may name."""

from collections.abc import Callable

from cflib.kernels.auto.blend import Blend
from cflib.kernels.auto.newcomers import WithNewcomers
from cflib.kernels.mixture.scorer import Mixture
from cflib.kernels.ratings.model import RatingModel
from cflib.kernels.ratings.priors import Prior
from cflib.kernels.ratings.scorer import RatingScorer
from cflib.kernels.tastes import Tastes
from cflib.kernels.unsmoothed import Unsmoothed
from cflib.models.auto import fit_auto
from cflib.models.clusters import fit_clusters, fit_popular
from cflib.models.fitted import Fitted
from cflib.models.mixture import fit_mixture
from cflib.models.paper import fit_paper
from cflib.options.models import ModelOptions
from cflib.stages.histories import Histories

FITTERS: dict[str, Callable[[Histories, ModelOptions], Fitted]] = {
    "auto": fit_auto,
    "clusters": fit_clusters,
    "popular": fit_popular,
    "paper": fit_paper,
    "mixture": fit_mixture,
}

# These names, and the names of the classes' fields, are part of the model format.
SAVED_CLASSES: dict[str, type] = {
    "tastes": Tastes,
    "blend": Blend,
    "with_newcomers": WithNewcomers,
    "unsmoothed": Unsmoothed,
    "mixture": Mixture,
    "rating_scorer": RatingScorer,
    "rating_model": RatingModel,
    "rating_prior": Prior,
}
