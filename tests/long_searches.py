"""Problems that take long enough to be stopped part-way, and ways to stop them."""

from functools import cache

import numpy as np

import mipbss


def noise(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, d)), rng.standard_normal(n)


BRIEF = (*noise(20, 130), 6)  # about a second
ENDLESS = (*noise(40, 200), 9)


@cache
def brief_answer():
    return mipbss.solve(*BRIEF, n_jobs=1)


def assert_is_brief_answer(result):
    assert result.status == "optimal"
    assert result.names == brief_answer().names


def interrupt_when(condition):
    """A progress function that acts as Ctrl-C."""

    def progress(snapshot):
        if condition(snapshot):
            raise KeyboardInterrupt

    return progress
