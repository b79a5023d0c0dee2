"""The search for a state and a world in which a certificate's V does not do what it must.

Each condition has an *excess*: by how much it fails, as a share of its size. A sound certificate
has none above 0, and at a tight one the search ends just below 0.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize

from campaign.interpreter import State
from campaign.problem import Problem
from campaign.programs.claims import Lyapunov, Word
from campaign.programs.interpreter import Listing, Text
from campaign.programs.worlds import Genes, Sizes, World, norm, world_of

SCREENED = 48  # random starts, of which the best are improved
CLOSE = 0.05  # of the gap: a search that comes this near would expose a rate a little too low
FAR = 30  # times the size of the states at the floor
DIFFERENCE = 1e-7  # the step of a difference quotient
CUSHION = 1e-6  # of V's largest entry: where V is smaller, rounding could pass for an excess


@dataclass
class Descent:
    problem: Problem
    text: Text
    sizes: Sizes
    V: Lyapunov
    has_offsets: bool  # whether the components' gradients at x* disturb the method
    genes: Genes
    near: bool = False  # whether it seeks a drift that is too low, and not a rate

    def __post_init__(self) -> None:
        self.shapes = self.text.shapes(self.world())

    def world(self) -> World:
        return world_of(self.problem, self.sizes, self.genes, self.has_offsets)

    def start(self, world: World) -> State:
        state = {name: self.genes.take(("start", name), *s) for name, s in self.shapes.items()}
        if self.V.drift:
            size = math.sqrt(self.V.claims.result.average) * (1 if self.near else FAR)
            state = {name: size * v for name, v in state.items()}
        return self.V.claims.admissible(world, state)

    def _node(self, word: Word) -> Word:
        return word if self.V.is_chain else word[:-1]

    def _size(self, world: World, state: State, value: np.ndarray) -> np.ndarray:
        squares = sum(world.mean(norm(v) ** 2) for v in state.values())
        weight = 1 / FAR if self.near else 1  # or the search would leave for where V is large
        return weight * abs(value) + self.V.drift + CUSHION * self.V.scale * (1 + squares)

    def positivity(self, word: Word) -> np.ndarray:
        V, state = self.V, self.start(world := self.world())
        now = V(world, state, self._node(word), 0, partial(self.text.step, world))
        least = 0 if V.is_average else V.claims.measure(world, state)
        return ((least - now) / self._size(world, state, now)).ravel()

    def decrease(self, word: Word, step: Callable[..., State] | None = None) -> np.ndarray:
        """`step` moves a deviation, if that is not the state itself."""
        V, listing, state = self.V, Listing(), self.start(world := self.world())
        step = step or partial(self.text.step, world)
        after = step(listing, state, word[0])
        after = {name: after[name] + np.zeros(shape) for name, shape in self.shapes.items()}
        if V.is_chain:
            chances = enumerate(self.text.chain[word[0]])
            following = sum(chance * V(world, after, (mode,), 1) for mode, chance in chances)
        else:
            following = V(world, after, word[1:], 1, step)
        now = V(world, state, self._node(word), 0, step)
        spent = V.claims.measure(world, state) if V.is_average else 0
        excess = listing.expected(following) + spent - V.rho2 * now - V.drift
        size = self._size(world, state, now)
        for quantity in V.claims.conserved(world, after):  # V holds only while they stay zero
            excess = excess + V.scale * listing.expected(norm(quantity) ** 2)
        return (excess / size).ravel()


def worst(
    genes: Genes,
    words: list[Word],
    excess: Callable[[Word], np.ndarray],
    starts: int,
    evaluations: int,
) -> tuple[float, Word]:
    """The largest excess found. The genes are left where it is."""
    genes.values = genes.values[:1]
    for word in words:  # so that all the genes exist
        excess(word)
    count = genes.values.shape[1]
    genes.values = screened = genes.random.normal(size=(SCREENED, count)) * 1.5
    scores = np.array([excess(word) for word in words])
    best = (-np.inf, words[0], screened[0])

    def cost(values: np.ndarray, word: Word) -> tuple[float, np.ndarray]:
        nonlocal best
        genes.values = values + DIFFERENCE * np.eye(count + 1, count)
        *near, here = excess(word)
        if here > best[0]:
            best = (here, word, values.copy())
        return -here, (here - np.array(near)) / DIFFERENCE

    for place in np.argsort(-scores, axis=None)[:starts]:
        word, start = words[place // SCREENED], screened[place % SCREENED]
        limits = {"maxfun": evaluations, "maxls": 8, "maxcor": 30, "gtol": 1e-9, "ftol": 1e-12}
        minimize(cost, start, (word,), method="L-BFGS-B", jac=True, options=limits)
    genes.values = best[2][None]
    return best[:2]
