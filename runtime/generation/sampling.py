"""Choosing a token from its logits."""

import numpy as np

from ... import support
from ...support.arrays import Array


class Sampler:
    """Greedy at a temperature of 0. `top_k` applies first, and then `top_p` to what it leaves."""

    def __init__(
        self, temperature: float, top_k: int | None, top_p: float, seed: int | None
    ) -> None:
        for name, value, fits, rule in [
            ("temperature", temperature, 0 <= temperature < np.inf, "0 or more"),
            ("top_k", top_k, top_k is None or top_k >= 1, "1 or more"),
            ("top_p", top_p, 0 < top_p <= 1, "above 0 and at most 1"),
            ("seed", seed, seed is None or seed >= 0, "0 or more"),
        ]:
            if not fits:
                raise support.MsOptError(f"{name} must be {rule}, not {value}")
        self._temperature, self._top_k, self._top_p = temperature, top_k, top_p
        self._rng = np.random.default_rng(seed)

    def __call__(self, logits: Array) -> int:
        best = int(logits.argmax())
        if not np.isfinite(logits[best]):
            raise support.MsOptError(f"the model gives a logit of {logits[best]}")
        if not self._temperature:
            return best
        tokens = np.arange(len(logits))
        if self._top_k and self._top_k < len(logits):
            tokens = np.argpartition(logits, -self._top_k)[-self._top_k :]
        weights = np.exp((logits[tokens].astype(np.float64) - logits[best]) / self._temperature)
        if self._top_p < 1:
            order = np.argsort(-weights)
            count = 1 + int((np.cumsum(weights[order]) < self._top_p * weights.sum()).sum())
            tokens, weights = tokens[order[:count]], weights[order[:count]]
        return int(self._rng.choice(tokens, p=weights / weights.sum()))
