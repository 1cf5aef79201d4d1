"""Generalisation bounds for low-rank prediction. Nothing here needs Spark."""

from cflib.bounds.certificate import (
    FittedMatrix,
    certificate_sentence,
    rating_certificate,
    sign_certificate,
)
from cflib.bounds.counts import (
    log_error_patterns,
    log_net_size,
    log_pattern_bounds,
    log_patterns_fixed_factor,
    log_patterns_lower,
    log_patterns_rank_one,
    log_patterns_ternary,
    log_patterns_theorem1,
    log_patterns_theorem3,
    log_patterns_trivial,
    log_patterns_warren,
    log_threshold_patterns_rank_one,
    pseudodimension_rank_one,
)
from cflib.bounds.divergence import kl, kl_inverse
from cflib.bounds.held_out import (
    LossSummary,
    betting_bound,
    binomial_bound,
    hoeffding_bound,
    holdout_size,
    kl_bound,
    sign_losses,
    squared_losses,
)
from cflib.bounds.planning import largest_rank, ratings_needed
from cflib.bounds.table import bound_table
from cflib.bounds.uniform import (
    covering_gap,
    entry_bound_after_fitting,
    sign_gap,
    theorem9_gap,
    uniform_gap,
    uniform_kl_bound,
)

__all__ = [
    "FittedMatrix",
    "LossSummary",
    "betting_bound",
    "binomial_bound",
    "bound_table",
    "certificate_sentence",
    "covering_gap",
    "entry_bound_after_fitting",
    "hoeffding_bound",
    "holdout_size",
    "kl",
    "kl_bound",
    "kl_inverse",
    "largest_rank",
    "log_error_patterns",
    "log_net_size",
    "log_pattern_bounds",
    "log_patterns_fixed_factor",
    "log_patterns_lower",
    "log_patterns_rank_one",
    "log_patterns_ternary",
    "log_patterns_theorem1",
    "log_patterns_theorem3",
    "log_patterns_trivial",
    "log_patterns_warren",
    "log_threshold_patterns_rank_one",
    "pseudodimension_rank_one",
    "rating_certificate",
    "ratings_needed",
    "sign_certificate",
    "sign_gap",
    "sign_losses",
    "squared_losses",
    "theorem9_gap",
    "uniform_gap",
    "uniform_kl_bound",
]
