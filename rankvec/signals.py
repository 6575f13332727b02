"""The signals that end a run, and a way to postpone them until its state can be saved."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SIGINT_DEBOUNCE_SECONDS = 0.5  # a second SIGINT within this time is a duplicate of the first


class SignalDeferrer:
    """Postpones the Python handlers of TERMINATION_SIGNALS. A repeated Ctrl-C is never postponed."""

    def __init__(self) -> None:
        self._arrival_times: dict[int, float] = {}  # of the pending signals, by number
        self._handlers: dict[int, Callable[[int, FrameType | None], object]] = {}  # the replaced ones
        self._is_active = False

    @property
    def has_pending_signal(self) -> bool:
        return bool(self._arrival_times)

    @contextmanager
    def defer_signals(self) -> Iterator[None]:
        """Delivers the pending signals at the end of the outermost block, unless that block raises."""
        # Python runs handlers on the main thread only, so no other thread can be interrupted by one.
        if self._is_active or threading.current_thread() is not threading.main_thread():
            yield
            return
        self._handlers = {
            number: handler for number in TERMINATION_SIGNALS if callable(handler := signal.getsignal(number))
        }
        try:
            self._is_active = True
            for number in self._handlers:
                signal.signal(number, self._record_signal)
            yield
        finally:
            self._is_active = False
            for number, handler in self._handlers.items():
                if signal.getsignal(number) == self._record_signal:  # unless a handler has installed another
                    signal.signal(number, handler)
        self.deliver_signals()

    def deliver_signals(self) -> None:
        """Calls the original handler of each pending signal."""
        pending_signals, self._arrival_times = self._arrival_times, {}
        for number in pending_signals:
            self._handlers[number](number, None)

    def _record_signal(self, number: int, frame: FrameType | None) -> None:
        now = time.monotonic()
        first_arrival_time = self._arrival_times.setdefault(number, now)
        if number == signal.SIGINT and now > first_arrival_time + SIGINT_DEBOUNCE_SECONDS:
            self._handlers[number](number, frame)
