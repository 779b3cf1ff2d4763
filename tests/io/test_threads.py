import threading

import pytest

from phenomix.io.threads import read_ahead


@pytest.mark.parametrize("threads", [1, 2])
def test_reading_ahead_keeps_the_order_and_passes_an_error_on(threads):
    makers, found = set(), []

    def items():
        for number in range(5):
            makers.add(threading.get_ident())
            yield number
        raise KeyError

    with pytest.raises(KeyError):
        found.extend(read_ahead(items(), threads))
    assert found == [0, 1, 2, 3, 4] and len(makers) == threads
