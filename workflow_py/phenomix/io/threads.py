"""Two steps of a stream at once."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Iterable[Item], threads: int) -> Generator[Item, None, None]:
    """The same items, none of which is None. Given a second thread, it makes each while the one before is in use.

    The first may take long, as after a sort, so it is made in this thread, where Ctrl-C can stop it.
    """
    if threads < 2:
        yield from items
        return
    rest, context = iter(items), copy_context()

    def advance() -> Item | None:
        return next(rest, None)

    item = advance()
    with ThreadPoolExecutor(1) as pool:
        while item is not None:
            following = pool.submit(context.run, advance)
            yield item
            item = following.result()
