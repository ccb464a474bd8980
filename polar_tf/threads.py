"""Thread pools for work that releases the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor


def get_cpu_count() -> int:
    """Returns the number of CPUs available to this process, which a scheduler may restrict."""
    return os.process_cpu_count() or 1


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Applies `function` in threads and yields in order, buffering one result per thread."""
    if isinstance(items, Sized) and len(items) < 2:
        yield from map(function, items)
        return
    thread_count = min(get_cpu_count(), 16)
    with ThreadPoolExecutor(thread_count) as pool:
        yield from pool.map(function, items, buffersize=thread_count)


def prefetch_items[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Yields `items`, computing the next one in a thread while the caller uses this one."""
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(next, items, None)
        while (item := future.result()) is not None:
            future = executor.submit(next, items, None)
            yield item
