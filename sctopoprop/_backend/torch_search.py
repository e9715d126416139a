"""The search of `InvertedLists` on a PyTorch device, in a fixed number of operations per block of queries."""

from dataclasses import replace

from sctopoprop._backend.device_arrays import get_namespace
from sctopoprop._backend.protocol import PADDING_DISTANCE, TILE_SIZE, DeviceArray, InvertedLists
from sctopoprop._utils.arrays import make_slices

GROUP_SIZE = 32  # queries per matrix product with a list
BLOCK_VALUES = 2**27  # the maximum size of a distance matrix


def pad_lists(lists: InvertedLists) -> InvertedLists:
    """Make each list one tile, of the size of the longest list, so that the products with many can be batched."""
    torch = get_namespace(lists.tiles)
    starts = lists.list_starts
    tile_indices = starts[:-1, None] + torch.arange(int(torch.diff(starts).max()), device=starts.device)
    points = lists.tiles[tile_indices.clamp(max=len(lists.tiles) - 1)]
    points[:, :, -2].masked_fill_((tile_indices >= starts[1:, None])[:, :, None], PADDING_DISTANCE)
    return replace(lists, tiles=points.transpose(1, 2).flatten(2))


def search_lists(
    lists: InvertedLists, queries: DeviceArray, assigned_lists: DeviceArray, n_neighbors: int
) -> tuple[DeviceArray, DeviceArray]:
    """Implement `ArrayBackend.search_lists` on the result of `pad_lists`."""
    torch = get_namespace(queries)
    offsets = queries.new_empty((len(queries), n_neighbors), dtype=torch.int32)
    distances = queries.new_empty((len(queries), n_neighbors), dtype=torch.float32)
    for rows in make_slices(len(queries), max(1, BLOCK_VALUES // max(len(lists.centroids), lists.tiles.shape[2]))):
        offsets[rows], distances[rows] = _search_block(lists, queries[rows], assigned_lists[rows].long(), n_neighbors)
    return offsets, distances


def _search_block(
    lists: InvertedLists, queries: DeviceArray, assigned_lists: DeviceArray, n_neighbors: int
) -> tuple[DeviceArray, DeviceArray]:
    torch = get_namespace(queries)
    rows = torch.arange(len(queries), device=queries.device)
    assigned_distances, columns = _compare_pairs(lists, queries, rows, assigned_lists).topk(n_neighbors, largest=False)
    best = (lists.list_starts[assigned_lists, None] * TILE_SIZE + columns, assigned_distances.float().clamp(min=0))
    if lists.adjacent_lists.shape[1] == 1:
        return best

    adjacent_lists = torch.asarray(lists.adjacent_lists[assigned_lists], dtype=torch.int64)
    centroid_distances = (queries @ lists.centroids.T).gather(1, adjacent_lists)
    limits = centroid_distances.amin(1) + lists.probe_radius * best[1][:, -1]
    limits = limits.maximum(centroid_distances[:, 1:].amin(1))
    pair_rows, ranks = (centroid_distances[:, 1:] <= limits[:, None]).nonzero().T
    pair_lists, order = adjacent_lists[pair_rows, ranks + 1].sort()
    pair_rows = pair_rows[order]
    for pairs in make_slices(len(pair_rows), BLOCK_VALUES // lists.tiles.shape[2]):
        best = _merge_pairs(lists, queries, pair_rows[pairs], pair_lists[pairs], *best)
    return best


def _compare_pairs(
    lists: InvertedLists, queries: DeviceArray, pair_rows: DeviceArray, pair_lists: DeviceArray
) -> DeviceArray:
    """Return a row of distances for each pair of a query and a list. `pair_lists` must be sorted."""
    torch = get_namespace(queries)
    ranks = torch.arange(len(pair_lists), device=queries.device) - torch.searchsorted(pair_lists, pair_lists)
    slots = ranks % GROUP_SIZE
    groups = (slots == 0).cumsum(0) - 1
    group_lists = pair_lists[slots == 0]
    group_rows = pair_rows.new_zeros((len(group_lists), GROUP_SIZE))
    group_rows[groups, slots] = pair_rows
    return (queries[group_rows] @ lists.tiles[group_lists])[groups, slots]


def _merge_pairs(
    lists: InvertedLists,
    queries: DeviceArray,
    pair_rows: DeviceArray,
    pair_lists: DeviceArray,
    best_offsets: DeviceArray,
    best_distances: DeviceArray,
) -> tuple[DeviceArray, DeviceArray]:
    """Merge the candidates of the pairs into `best_offsets` and `best_distances`."""
    torch = get_namespace(queries)
    n_queries, n_neighbors = best_offsets.shape
    pair_distances = _compare_pairs(lists, queries, pair_rows, pair_lists)
    pairs, columns = (pair_distances < best_distances[pair_rows, -1:]).nonzero().T
    distances = torch.cat([best_distances.flatten(), pair_distances[pairs, columns].float().clamp(min=0)])
    offsets = torch.cat([best_offsets.flatten(), lists.list_starts[pair_lists[pairs]] * TILE_SIZE + columns])
    all_rows = torch.arange(n_queries, device=queries.device)
    rows = torch.cat([all_rows.repeat_interleave(n_neighbors), pair_rows[pairs]])
    # The bits of a non-negative float are ordered as its value.
    keys, order = (rows * 2**32 + distances.abs().view(torch.int32)).sort(stable=True)
    ranks = torch.arange(n_neighbors, device=queries.device)
    selected = order[torch.searchsorted(keys, all_rows * 2**32)[:, None] + ranks]
    return offsets[selected], distances[selected]
