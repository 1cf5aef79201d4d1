"""The inner loops, compiled by Numba. Each treats a user alone, so no batch changes a result."""

from typing import Any

import numpy as np

from cflib.data.compiled import AHEAD, compiled, prefetch
from cflib.ranking.selection import best_within_caps, least_of_best

ONE = np.float32(1)
# The weights in a cache line, and the most of one item's that are fetched ahead.
LINE = 16
MOST_FETCHED = 64


@compiled
def _fetch_ahead(links: tuple, own: np.ndarray, entry: int, n_links: int) -> None:
    """The links are too large for the cache, and waiting for each row would double the time."""
    starts, targets, weights = links
    row = own[min(entry + AHEAD, len(own) - 1)] * n_links
    for edge in range(
        starts[row], min(starts[row + n_links], starts[row] + MOST_FETCHED) + LINE, LINE
    ):
        prefetch(targets, edge)
        prefetch(weights, edge)


@compiled
def asinh_in_place(values: np.ndarray) -> None:
    """Good to float32's precision near 1. The C library's takes twenty times as long."""
    for i in range(len(values)):
        size = min(abs(values[i]), np.float32(1e18))
        bits = np.float32(size + np.sqrt(size * size + ONE)).view(np.int32)
        # Split into 2^exponent times a number near 1, whose logarithm is a short series.
        exponent = (bits - 0x3F3504F3) >> 23
        near_one = np.int32(bits - (exponent << 23)).view(np.float32)
        ratio = (near_one - ONE) / (near_one + ONE)
        square = ratio * ratio
        series = np.float32(2 / 5) + square * (np.float32(2 / 7) + square * np.float32(2 / 9))
        log = ratio * (np.float32(2) + square * (np.float32(2 / 3) + square * series))
        log += np.float32(exponent) * np.float32(0.6931471805599453)
        if size < np.float32(0.03):  # adding 1 would round it away
            log = size - size * size * size * np.float32(1 / 6)
        values[i] = -log if values[i] < 0 else log


@compiled
def among_largest(starts: np.ndarray, columns: np.ndarray, sizes: np.ndarray, most: Any) -> Any:
    """Whether each entry of a CSR matrix is among the most[row] largest of its row."""
    is_kept, keys = np.empty(len(sizes), np.bool_), np.empty(len(sizes) + 1, np.int64)
    for row in range(len(starts) - 1):
        first, count = np.int64(starts[row]), np.int64(starts[row + 1]) - np.int64(starts[row])
        floor = least_of_best(sizes[first:], columns[first:], count, keys, most[row])
        for i in range(count):
            is_kept[first + i] = keys[i] >= floor
    return is_kept


@compiled
def best_candidates(
    history: tuple, links: tuple, catalogue: tuple, heads: tuple, depth: int, offers: Any, caps: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(starts, items, scores): for each user their offered own items, then `depth` best others.

    `Blend` gives the formula and packs the arguments. `offers` are the (starts, items) that are
    eligible for one user each. Where they or the caps are None, their code is not compiled.
    """
    starts, own, x, confident, offered, lengths, popular_depths = history
    link_starts, targets, weights = links
    labels, terms, eligible = catalogue
    head_starts, head_items, popular = heads
    n_users, n_items = len(lengths), len(labels)
    sums, is_reached = np.zeros(n_items, np.float32), np.zeros(n_items, np.uint8)
    in_cluster = np.zeros(len(head_starts), np.float32)
    reached, keys = np.empty(n_items + 1, np.int32), np.empty(n_items, np.int64)
    scores, corrections = np.empty(n_items, np.float32), np.empty(n_items, np.float32)
    room = n_users * depth + len(own) + 1
    if offers is not None:
        eligible, room = np.zeros(n_items, np.bool_), len(offers[1]) + 1
    found_items, found_scores = np.empty(room, np.int32), np.empty(room, np.float32)
    found_starts, found = np.zeros(n_users + 1, np.int64), 0
    last_user = np.zeros(len(head_starts), np.int64)
    for user in range(n_users):
        first, count = starts[user], starts[user + 1] - starts[user]
        n_own = count
        for i in range(n_own):
            reached[i], is_reached[own[first + i]] = own[first + i], 1
        for entry in range(first, first + n_own):
            _fetch_ahead(links, own, entry, x.shape[1])
            for link in range(x.shape[1]):
                row, strength = own[entry] * x.shape[1] + link, x[entry, link]
                if strength != 0:
                    for edge in range(link_starts[row], link_starts[row + 1]):
                        item = targets[edge]
                        sums[item] += strength * weights[edge]
                        reached[np.uint32(count)] = item
                        count += 1 - is_reached[item]
                        is_reached[item] = 1
            cluster = labels[own[entry]]
            in_cluster[cluster] += confident[entry]
            if confident[entry] > 0 and last_user[cluster] <= user:
                last_user[cluster] = user + 1
                for place in range(head_starts[cluster], head_starts[cluster + 1]):
                    reached[count] = head_items[place]
                    count += 1 - is_reached[head_items[place]]
                    is_reached[head_items[place]] = 1
        for place in range(popular_depths[user]):
            reached[count] = popular[place]
            count += 1 - is_reached[popular[place]]
            is_reached[popular[place]] = 1
        if offers is not None:
            for item in offers[1][offers[0][user] : offers[0][user + 1]]:
                reached[count], eligible[item] = item, True
                count += 1 - is_reached[item]
                is_reached[item] = 1

        length = np.float32(max(lengths[user], 1))
        growth, log_length = np.sqrt(length) - ONE, np.log(length)
        scale, kept, kept_own = ONE / np.sqrt(np.sqrt(length)), np.uint32(0), 0
        for i in range(count):
            item = np.uint32(reached[i])
            evidence = terms[item, 2] * in_cluster[np.uint32(labels[item])] + terms[item, 0]
            scores[kept] = (evidence + terms[item, 1] * growth + sums[item]) * scale
            corrections[kept] = terms[item, 3] + terms[item, 4] * log_length
            reached[kept], sums[item], is_reached[item] = item, 0, 0
            is_kept = eligible[item] and (i >= n_own or offered[first + i])
            kept, kept_own = np.uint32(kept + is_kept), kept_own + (is_kept and i < n_own)
        for entry in range(first, first + n_own):
            in_cluster[labels[own[entry]]] = 0
        if offers is not None:
            eligible[offers[1][offers[0][user] : offers[0][user + 1]]] = False
        asinh_in_place(scores[:kept])
        for i in range(kept):
            scores[i] += corrections[i]

        others = np.int64(kept) - kept_own if depth else 0
        if caps is not None:
            last = kept_own + others
            others = best_within_caps(
                scores[kept_own:last], reached[kept_own:last], keys, depth, caps
            )
        floor = least_of_best(scores[kept_own:], reached[kept_own:], others, keys, depth)
        for i in range(kept_own + others):
            found_items[found], found_scores[found] = reached[i], scores[i]
            found += i < kept_own or keys[i - kept_own] >= floor
        found_starts[user + 1] = found
    return found_starts, found_items[:found], found_scores[:found]


@compiled
def link_sums(history: tuple, links: tuple, candidates: tuple, n_items: int) -> np.ndarray:
    """(candidates, links, views): Σ_j view_uj · link_ji. A candidate of -1 is an empty place."""
    starts, own, views = history
    link_starts, targets, weights = links
    candidate_starts, items = candidates
    n_links, n_views = (len(link_starts) - 1) // n_items, np.uint64(views.shape[1])
    stride = np.uint64(n_links) * n_views
    sums = np.zeros(len(items) * n_links * views.shape[1], np.float32)
    places, hits = np.zeros(n_items + 1, np.uint32), np.empty(n_items + 1, np.uint64)
    for user in range(len(starts) - 1):
        for place in range(candidate_starts[user], candidate_starts[user + 1]):
            places[items[place]] = place + 1
        for entry in range(starts[user], starts[user + 1]):
            _fetch_ahead(links, own, entry, n_links)
            own_views = views[entry]
            for link in range(n_links if own_views[0] != 0 else 0):
                row, count = own[entry] * n_links + link, np.uint32(0)
                for edge in range(link_starts[row], link_starts[row + 1]):
                    hits[count] = edge
                    count = np.uint32(count + (places[targets[edge]] != 0))
                for hit in range(count):
                    slot = np.uint64(places[targets[hits[hit]]] - np.uint32(1))
                    cell, weight = slot * stride + np.uint64(link) * n_views, weights[hits[hit]]
                    for view in range(n_views):
                        sums[cell + view] += weight * own_views[view]
        for place in range(candidate_starts[user], candidate_starts[user + 1]):
            places[items[place]] = 0
    return sums.reshape((len(items), n_links, views.shape[1]))


@compiled
def followers(
    sequence: np.ndarray, occurrences: tuple, scales: np.ndarray, steps: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(starts, items, weights): each item's `most` strongest Σ scale_j · scale_i / distance.

    sequence: items in order, with -1 around each user's.  occurrences: each item's places in it.
    steps: how far from a place to look, nearest first.
    """
    starts, places = occurrences
    n_items = len(scales)
    sums, reached = np.zeros(n_items, np.float32), np.empty(n_items + 1, np.int32)
    scores, keys = np.empty(n_items, np.float32), np.empty(n_items, np.int64)
    room = n_items * most + 1
    found_items, found_scores = np.empty(room, np.int32), np.empty(room, np.float32)
    found_starts, found = np.zeros(n_items + 1, np.int64), 0
    for source in range(n_items):
        count = 0
        for occurrence in range(starts[source], starts[source + 1]):
            prefetch(sequence, places[min(occurrence + 2 * AHEAD, len(places) - 1)])
            for step in steps:
                item = sequence[places[occurrence] + step]
                if item < 0:
                    break
                if item != source:
                    reached[count] = item
                    count += sums[item] == 0
                    sums[item] += ONE / np.float32(abs(step))
        for i in range(count):
            scores[i], sums[reached[i]] = sums[reached[i]] * scales[reached[i]] * scales[source], 0
        floor = least_of_best(scores, reached, count, keys, most)
        for i in range(count):
            found_items[found], found_scores[found] = reached[i], scores[i]
            found += keys[i] >= floor
        found_starts[source + 1] = found
    return found_starts, found_items[:found], found_scores[:found]
