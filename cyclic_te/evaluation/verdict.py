"""Who won, by how much and how surely, from the losses of each period."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Margin:
    """How much lower the loss of `model` is than that of `rival`, as a share of the rival's.

    `gain` is 0.05 for a loss 5% lower, and negative for a higher one. `low` and `high` bound its 95% interval; they are
    NaN if there is a single period, or a loss is zero or infinite.
    """

    model: str
    rival: str
    gain: float
    low: float
    high: float
    periods_won: int
    n_periods: int

    @property
    def is_clear(self) -> bool:
        """Whether the interval excludes zero."""
        return self.low > 0 or self.high < 0

    def __str__(self) -> str:
        size = f"{abs(self.gain):.1%} {'lower' if self.gain >= 0 else 'higher'} than that of {self.rival}"
        if np.isnan(self.low):
            return f"{size} (no interval can be given)"
        first, last = (self.low, self.high) if self.gain >= 0 else (-self.high, -self.low)
        interval = f"{CONFIDENCE:.0%} interval {first:.1%} to {last:.1%}"
        return f"{size} ({interval}; lower in {self.periods_won} of {self.n_periods} periods)"


@dataclass(frozen=True)
class Verdict:
    """The outcome of a comparison, as data and in `sentences`.

    Attributes
    ----------
    winner : str
        The model with the lowest loss on the future.
    metric : str
        The name of that loss.
    margins : tuple of Margin
        The winner against each other model, the runner-up first.
    time_effects : tuple of Margin
        Each model that follows time against its static twin.
    """

    winner: str
    metric: str
    margins: tuple[Margin, ...]
    time_effects: tuple[Margin, ...]

    @property
    def headline(self) -> str:
        """Which model won, and by how much."""
        if not self.margins:
            return f"{self.winner} was the only model."
        lead = self.margins[0]
        if lead.gain == 0:
            return f"{self.winner} and {lead.rival} tied for the lowest {self.metric}."
        outcome = "won" if lead.is_clear else "came first, but not clearly"
        return f"{self.winner} {outcome}: its {self.metric} on the future is {lead}."

    @property
    def sentences(self) -> list[str]:
        """The headline, then whether time helped each model."""
        return [self.headline, *map(self._on_time, self.time_effects)]

    def _on_time(self, effect: Margin) -> str:
        if effect.gain == 0:
            return f"Time made no difference to {effect.model}: its {self.metric} is that of {effect.rival}."
        outcome = "made no clear difference to" if not effect.is_clear else "helped" if effect.gain > 0 else "hurt"
        return f"Time {outcome} {effect.model}: its {self.metric} is {effect}."

    def __str__(self) -> str:
        return " ".join(self.sentences)


def judge(losses: pd.DataFrame, weight: np.ndarray, metric: str, static_twins: Mapping[str, str]) -> Verdict:
    """The verdict from `losses`, which has a row per period and a column per model, best first."""
    winner, *rivals = losses.columns
    twins = [pair for pair in static_twins.items() if set(pair) <= set(losses.columns)]
    return Verdict(
        winner,
        metric,
        tuple(margin(losses[winner], losses[rival], weight) for rival in rivals),
        tuple(margin(losses[model], losses[twin], weight) for model, twin in twins),
    )


def margin(model: pd.Series, rival: pd.Series, weight: np.ndarray) -> Margin:
    """The ratio of two weighted mean losses, with a delta-method interval on its logarithm.

    Rows of one period share their shocks, so the periods are the observations, not the rows.
    """
    ours, theirs = model.to_numpy(), rival.to_numpy()
    share = weight / weight.sum()
    our_mean, their_mean = share @ ours, share @ theirs
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = 1.0 if np.isclose(our_mean, their_mean, rtol=1e-9, atol=0) else our_mean / their_mean
    reach = np.nan
    if len(share) > 1 and 0 < min(our_mean, their_mean) <= max(our_mean, their_mean) < np.inf:
        reach = _half_width(share * (ours / our_mean - theirs / their_mean))
    gain, low, high = (float(1 - ratio * factor) for factor in (1, np.exp(reach), np.exp(-reach)))
    return Margin(str(model.name), str(rival.name), gain, low, high, int((ours < theirs).sum()), len(share))


def _half_width(influence: np.ndarray) -> float:
    count, squares = len(influence), influence @ influence
    # A shock may spill into the next period. The neighbours' covariance, less its bias from centring, may widen the
    # interval but never narrows it.
    spill = 2 * max(influence[1:] @ influence[:-1] + squares / count, 0.0)
    variance = (squares + spill) * count / (count - 1)
    return stats.t.ppf((1 + CONFIDENCE) / 2, count - 1) * np.sqrt(variance)
