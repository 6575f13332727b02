"""Merges the processes' updates to their replicas of the model.

A row's cumulative rate is the number of its updates in all processes times its learning rate. Under a small
cumulative rate the processes' deltas do not interfere, and are summed. Under a large one the row has
converged in every process, and the deltas are averaged. _deltas.pyx interpolates between the two.
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import prod

import numpy as np
from numpy.typing import NDArray

from rankvec.communicator import Communicator
from rankvec.training.parallel._deltas import encode_deltas, merge_deltas
from rankvec.training.parameters import Parameters
from rankvec.training.plan import Plan

type Rows = NDArray[np.float32] | NDArray[np.int16]

EXCHANGE_THRESHOLD = 10  # the other processes' initial cumulative rate between two exchanges of a row
VALUES_PER_FULL_MESSAGE = 1 << 22  # in `exchange_all_rows`, where each message adds a few polling intervals
BFLOAT16_ONE = 0x3F80


@dataclass(frozen=True, eq=False)
class _RowGroup:
    """Rows that are sent once in `period` exchanges, an equal slice in each."""

    rows: Rows  # with their padding
    synchronized_rows: Rows  # the result of the last exchange, which is equal in all processes
    cumulative_rates: NDArray[np.float32]  # in one period, at a learning rate of 1
    period: int

    def get_exchange_slice(self, exchange_index: int) -> slice:
        phase = exchange_index % self.period
        return slice(len(self.rows) * phase // self.period, len(self.rows) * (phase + 1) // self.period)


class RowExchanger:
    def __init__(
        self,
        model: Parameters,
        plan: Plan,
        communicator: Communicator,
        epochs_per_exchange: float,
        max_period: int,
        unseen_rate: float,
    ) -> None:
        """Every row is sent at least once in `max_period` exchanges.

        `unseen_rate` is the initial learning rate times the other processes' fraction of the updates.
        """
        self._communicator = communicator
        self._groups: list[_RowGroup] = []
        self._buffers = np.empty((2, 0), np.uint16)  # reused, since new buffers would fault in every page
        update_plans = [
            plan.input_updates,
            *(part.updates if part else None for part in (plan.sampling, plan.tree)),
        ]
        for matrix, updates in zip((model.inputs, model.outputs, model.nodes), update_plans, strict=True):
            if matrix is not None and updates is not None:
                rates_per_exchange = updates.cumulative_rates * epochs_per_exchange
                rows = matrix.view(np.int16) if model.unit else matrix
                self._add_groups(rows, model.size, rates_per_exchange, max_period, unseen_rate)
        if model.context_weights is not None:
            weights = model.context_weights[None]
            self._groups.append(_RowGroup(weights, weights.copy(), np.full(1, 1e30, np.float32), 1))

    def _add_groups(
        self,
        rows: Rows,
        size: int,
        rates_per_exchange: NDArray[np.float32],
        max_period: int,
        unseen_rate: float,
    ) -> None:
        """Splits `rows` into consecutive groups with the periods 1, 2, 4 and so on, and `max_period`."""
        suffix_maxima = np.maximum.accumulate(rates_per_exchange[::-1])
        start, period = 0, 1
        while start < len(rows):
            next_period, end = min(2 * period, max_period), len(rows)
            if next_period > period:
                end = int((suffix_maxima * (next_period * unseen_rate) > EXCHANGE_THRESHOLD).sum())
            if end > start:
                group_rows, cumulative_rates = rows[start:end], rates_per_exchange[start:end] * period
                self._groups.append(
                    _RowGroup(group_rows, group_rows[:, :size].copy(), cumulative_rates, period)
                )
            start, period = end, next_period

    def exchange_due_rows(self, exchange_index: int, learning_rate: float, requests_stop: bool) -> bool:
        """Exchanges each group's next slice in training. Returns whether any process requests a stop."""
        slices = [(group, group.get_exchange_slice(exchange_index)) for group in self._groups]
        return self._exchange_slices(slices, learning_rate, requests_stop)

    def exchange_all_rows(self, learning_rate: float) -> None:
        """Makes the model equal in all processes. No thread may be training."""
        for group in self._groups:
            row_count, size = group.synchronized_rows.shape
            rows_per_message = max(1, VALUES_PER_FULL_MESSAGE // size)
            for start in range(0, row_count, rows_per_message):
                block = slice(start, min(start + rows_per_message, row_count))
                self._exchange_slices([(group, block)], learning_rate, False)
                group.rows[block, :size] = group.synchronized_rows[block]

    def _exchange_slices(
        self, slices: list[tuple[_RowGroup, slice]], learning_rate: float, requests_stop: bool
    ) -> bool:
        shapes = [(rows.stop - rows.start, group.synchronized_rows.shape[1] + 1) for group, rows in slices]
        offsets = list(accumulate(map(prod, shapes), initial=0))
        if offsets[-1] >= self._buffers.shape[1]:
            self._buffers = np.empty((2, offsets[-1] + 1), np.uint16)
        send_buffer, sums = self._buffers[:, : offsets[-1] + 1]
        send_buffer[-1] = BFLOAT16_ONE * requests_stop
        merge_arguments = []
        for (group, rows), shape, (start, end) in zip(slices, shapes, pairwise(offsets), strict=True):
            arrays = group.rows[rows], group.synchronized_rows[rows], send_buffer[start:end].reshape(shape)
            encode_deltas(*arrays)
            merge_arguments.append((*arrays, sums[start:end].reshape(shape), group.cumulative_rates[rows]))
        self._communicator.sum_bfloat16(send_buffer, sums)
        for arguments in merge_arguments:
            merge_deltas(*arguments, learning_rate, self._communicator.process_count)
        return bool(sums[-1])
