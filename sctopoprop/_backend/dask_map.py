"""A parallel map over Dask."""

import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from uuid import uuid4


class DaskPayload:
    """Wraps a value so that Dask does not traverse it, as it does a dataclass or a list."""

    def __init__(self, value: Any) -> None:
        self.value = value


def get_dask_client() -> Any:
    """Return the running default client of `distributed`, or None. The module is never imported for this."""
    if "distributed" not in sys.modules:
        return None
    try:
        client = sys.modules["distributed"].default_client()
    except ValueError:
        return None
    return client if client.status == "running" else None


def map_on_dask[Result](
    task: Callable[[DaskPayload, Any], Result],
    payload: DaskPayload,
    items: Sequence[Any],
    name: str,
    n_threads: int,
) -> Iterable[Result]:
    """Run `task(payload, item)` on the Dask cluster, or on threads if there is none. `name` shows in the dashboard."""
    from dask import compute, delayed

    # The payload is part of the graph, not scattered, so that the scheduler can repeat the tasks of a lost worker.
    delayed_payload = delayed(payload, traverse=False)
    jobs = [delayed(task)(delayed_payload, item, dask_key_name=f"{name}-{uuid4().hex}") for item in items]
    client = get_dask_client()
    if client is None:
        with ThreadPoolExecutor(n_threads) as pool:
            return compute(*jobs, scheduler=pool)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        futures = client.compute(jobs)
    return (future.result() for future in futures)
