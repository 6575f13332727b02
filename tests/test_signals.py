"""Deferral of termination signals."""

import signal

import pytest

from rankvec import signals


def test_a_signal_is_delivered_at_the_end_of_the_block():
    deferrer, was_pending = signals.SignalDeferrer(), False
    with pytest.raises(KeyboardInterrupt), deferrer.defer_signals():
        signal.raise_signal(signal.SIGINT)
        was_pending = deferrer.has_pending_signal
    assert was_pending and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_repeated_sigint_is_delivered_immediately(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(signals.time, "monotonic", lambda: clock[0])
    deferred_count = 0
    with pytest.raises(KeyboardInterrupt), signals.SignalDeferrer().defer_signals():
        for clock[0] in (0, signals.SIGINT_DEBOUNCE_SECONDS / 2, signals.SIGINT_DEBOUNCE_SECONDS * 2):
            signal.raise_signal(signal.SIGINT)
            deferred_count += 1
    assert deferred_count == 2


def test_only_the_outermost_block_delivers_a_signal():
    deferrer, was_pending = signals.SignalDeferrer(), False
    with pytest.raises(KeyboardInterrupt), deferrer.defer_signals():
        with deferrer.defer_signals():
            signal.raise_signal(signal.SIGINT)
        was_pending = deferrer.has_pending_signal
    assert was_pending and signal.getsignal(signal.SIGINT) is signal.default_int_handler
