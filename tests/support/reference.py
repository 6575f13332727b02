"""The training rules in plain NumPy. It replays the random choices that a kernel reports to its observer."""

from collections import Counter, defaultdict

import numpy as np


def compute_gradient_and_loss(settings, score, label):
    if settings.activation == "zolu":
        slope = settings.zolu_slope
        prediction = min(1, max(0, slope * score))
        linear_loss = max(0, -score) if label else max(0, score - 1 / slope)
        return label - prediction, (label - prediction) ** 2 / (2 * slope) + linear_loss
    prediction = 1 if score > 6 else 0 if score < -6 else 1 / (1 + np.exp(-score))
    return label - prediction, np.logaddexp(0, -score if label else score)


class Reference:
    def __init__(self, trainer, words, rate):
        """`words` holds the row of each position."""
        self.settings, self.plan, self.words, self.rate = trainer.settings, trainer.plan, words, rate
        model = trainer.model
        self.inputs, self.outputs, self.nodes = (
            None if matrix is None else matrix.astype(float)
            for matrix in (model.inputs, model.outputs, model.nodes)
        )
        self.input_deltas = np.zeros_like(self.inputs)
        self.max_offset = self.plan.config.max_offset
        self.has_recency = self.settings.context == "left" and self.settings.cbow
        distances = np.arange(1.0, self.max_offset + 1)
        self.recency_weights = distances ** -(self.settings.recency if self.has_recency else 0)
        self.weights = (
            np.concatenate([self.recency_weights[::-1], self.recency_weights])
            if model.context_weights is None
            else model.context_weights.astype(float)
        )
        self.weight_gradients = np.zeros_like(self.weights)
        self.deferred_updates = None  # in a repeatable round, a list of (matrix, delta)
        self.pair_counts = defaultdict(Counter)
        self.pair_counts_by_slot = defaultdict(lambda: defaultdict(Counter))
        self.decayed_positions = set()
        self.loss = self.trial_count = 0

    def replay_events(self, events):
        for is_path, first, choices in events:
            if first == 0 and is_path == bool(self.settings.hs):
                self.finish_batch()
            self.replay_block(is_path, choices)
        self.finish_batch()

    def finish_batch(self):
        self.apply_delta(
            self.inputs, self.rate * self.plan.input_updates.rate_scales[:, None] * self.input_deltas
        )
        if self.settings.context_weights == "learned":
            self.apply_delta(
                self.weights, self.rate * self.plan.config.weight_rate_scale * self.weight_gradients
            )
        self.input_deltas[:] = self.weight_gradients[:] = 0
        self.decayed_positions.clear()

    def apply_delta(self, matrix, delta):
        if self.deferred_updates is None:
            matrix += delta
        else:
            self.deferred_updates.append((matrix, delta))

    def replay_round(self, slots):
        """`slots` holds the words and the batch's events of each. All see the same model."""
        self.deferred_updates = []
        for slot, (self.words, events) in enumerate(slots):
            self.pair_counts = self.pair_counts_by_slot[slot]
            self.replay_events(events)
        for matrix, delta in self.deferred_updates:
            matrix += delta

    def take_bag(self, is_path, position, before, after):
        """Returns the words of the next example's context, and the index of each word's weight."""
        offsets = [offset for offset in range(-before, after + 1) if offset]
        if not self.settings.cbow:
            offsets = [offsets[self.pair_counts[is_path][position]]]
            self.pair_counts[is_path][position] += 1
        if self.words[position] >= self.plan.config.first_excluded_row:
            offsets = [offset for offset in offsets if self.words[position + offset] != self.words[position]]
        return [self.words[position + offset] for offset in offsets], [
            self.max_offset + offset - (offset > 0) for offset in offsets
        ]

    def replay_block(self, is_path, choices):
        matrix, updates = (
            (self.nodes, self.plan.tree.updates) if is_path else (self.outputs, self.plan.sampling.updates)
        )
        deltas = np.zeros_like(matrix)
        published_optrank = self.settings.objective == "optrank" and self.settings.optimizer == "sgd"
        error_scale = 1 / (self.settings.negative + 1) if published_optrank and not is_path else 1
        for index, window in enumerate(choices["windows"]):
            (bag, weight_indices), target = self.take_bag(is_path, *window), self.words[window[0]]
            weights = self.weights[weight_indices, None]
            divisor = self.recency_weights[: len(bag)].sum() ** 0.5 if self.has_recency else len(bag)
            hidden = (weights * self.inputs[bag]).sum(axis=0) / max(1, divisor)
            scores = matrix @ hidden
            rate_scale = self.get_line_rate_scale(*window)
            self.apply_weight_decay(is_path, deltas, target, rate_scale, *window)
            if is_path:
                terms = self.get_path_terms(target, scores)
            else:
                terms = self.search_negatives(
                    target, scores, choices["pool"], choices["search_starts"][index]
                )
                if self.has_recency:
                    skipped_rows = {row for row in bag if row >= self.plan.config.first_excluded_row}
                    terms = [term for term in terms if term[0] not in skipped_rows]
            for row, label, weight in terms:
                gradient, loss = compute_gradient_and_loss(self.settings, scores[row], label)
                self.loss += weight * loss
                deltas[row] += weight * gradient * hidden
                error = rate_scale * error_scale * weight * gradient * matrix[row]
                np.add.at(self.input_deltas, bag, weights * error)
                self.weight_gradients[weight_indices] += self.inputs[bag] @ error
        self.apply_delta(matrix, self.rate * updates.rate_scales[:, None] * deltas)

    def get_line_rate_scale(self, position, before, after):
        if self.settings.window or not self.settings.cbow:
            return 1
        copies = Counter(self.words[position - before : position + after + 1]).values()
        return min(1, self.plan.config.max_line_errors / sum(count**2 for count in copies))

    def apply_weight_decay(self, is_path, output_deltas, target, rate_scale, position, before, after):
        """The target's output row decays once for each example, and its input row once for each pair."""
        config = self.plan.config
        if not is_path:
            output_deltas[target] -= config.output_decay * self.outputs[target]
        if position not in self.decayed_positions:
            self.decayed_positions.add(position)
            decay_count = 1 if self.has_recency else before + after
            self.input_deltas[target] -= rate_scale * config.input_decay * decay_count * self.inputs[target]

    def get_path_terms(self, target, scores):
        tree = self.plan.tree
        branches = tree.path_branches[tree.path_starts[target] : tree.path_starts[target + 1]].tolist()
        skips = self.settings.activation == "sigmoid" and self.settings.optimizer == "sgd"
        return [
            (branch >> 1, 1 - branch % 2, 1)
            for branch in branches
            if not skips or abs(scores[branch >> 1]) < 6
        ]

    def search_negatives(self, target, scores, pool, start):
        settings, terms, trial_count = self.settings, [], 0
        for search in range(settings.negative):
            drawn = []
            for trial in range(settings.max_trials or 1):
                word = pool[(start + trial * settings.negative + search) % len(pool)]
                trial_count += 1
                if word != target:
                    drawn += [word] if trial == 0 or settings.search == "best" else []
                    if scores[word] + (settings.epsilon or 0) > scores[target]:
                        break
            if drawn:
                terms.append((max(drawn, key=lambda word: scores[word]), 0, 1))
        self.trial_count += trial_count
        return [(target, 1, self.compute_target_weight(trial_count)), *terms]

    def compute_target_weight(self, trial_count):
        settings = self.settings
        if settings.objective != "optrank":
            return 1
        if settings.optimizer == "scaled":
            return self.plan.sampling.target_weights[trial_count]
        rank = max(2, len(self.inputs) / (trial_count / settings.negative))
        return np.log2((rank + settings.rank_rho) / settings.rank_phi)
