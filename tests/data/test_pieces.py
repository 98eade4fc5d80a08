import signal
import threading

import numpy as np
import pytest

from exponents.data.pieces import awaited

LARGE = np.zeros(2**20, dtype=bool)


@pytest.mark.parametrize("array", [LARGE[:5], LARGE], ids=["small", "large"])
def test_an_awaited_call_gives_its_result_or_its_error(array):
    assert awaited(np.sum, array, 0, initial=3) == 3
    with pytest.raises(np.exceptions.AxisError):
        awaited(np.sum, array, 1)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_ends_the_wait_while_the_call_runs_on():
    released, finished = threading.Event(), threading.Event()

    def long_call(array):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait(10)
        finished.set()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            awaited(long_call, LARGE)
        assert not finished.is_set()
    finally:
        released.set()
        signal.signal(signal.SIGINT, previous)
