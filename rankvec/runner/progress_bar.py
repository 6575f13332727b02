"""The class of all progress bars. Import it lazily, because tqdm is slow to import."""

import threading

from tqdm import tqdm


class ProgressBar(tqdm):  # type: ignore[type-arg]  # only the stubs are generic
    """tqdm's default lock is a multiprocessing lock, which starts a second Python process to track it."""


ProgressBar.set_lock(threading.RLock())
