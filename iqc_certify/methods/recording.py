"""Update equations as a program: the step is run once for each way that it can go."""

from functools import partial

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import Scalar
from iqc_certify.core.programs import calls
from iqc_certify.core.programs.calls import DRAWN
from iqc_certify.core.programs.program import MAX_OUTCOMES, Program
from iqc_certify.methods import surroundings
from iqc_certify.methods.way import Common, Way


class Recording(Common):
    def program(self, n: int | None, sigma2: Scalar) -> Program:
        """A state is each client's own if its next value is. So run until no more are found."""
        while True:
            self.named, self.batches = [], []
            ways = self._ways()
            states = tuple(ways[0].outcome.next)
            if any(way.past != ways[0].past for way in ways):
                raise InputError(
                    "what is delayed, or anchored, must be the same whatever the coins and the mode"
                )
            local = (
                set(states) if self.is_network else {s for way in ways for s in way.local_states}
            )
            if local <= self.local:
                break
            self.local |= local
        self._check_meaning(ways)
        gossip = transitions = None
        used = {type(call) for call in self.named}
        if calls.Mix in used:
            W = surroundings.evaluated(self.source.matrices, "W", self.scope)
            gossip = surroundings.gossip_of(self.scope, W, self.notes)
            n = n or (None if W is None else W.nrows())
        if self.transitions is not None:
            transitions = surroundings.with_unit_rows(self.transitions, "transitions", self.notes)
        return Program(
            states,
            tuple(way.outcome for way in ways),
            tuple(state for state in states if state in self.local),
            self.source.tables,
            self.sampled,
            n,
            sigma2,
            tuple(self.batches),
            gossip,
            self.blocks,
            self.linear_map if used & {calls.Mapped, calls.Argmin} else None,
            transitions,
            epoch=self.epoch,
        )

    def _check_meaning(self, ways: list[Way]) -> None:
        """Refuse what would silently mean something else than it seems to."""
        if any(way.means_shared for way in ways):
            raise InputError(
                "mean() takes a table, or a value that each client has its own of, such as "
                "local_grad(x). Of anything else it is unclear what is averaged"
            )
        if self.noise is not None and not any(way.has_noise for way in ways):
            raise InputError("noise is added to explicit gradients, and this method takes none")
        drawn = {c.draw for c in self.named if isinstance(c, calls.OracleCall) and c.of == DRAWN}
        if self.source.tables and drawn and 0 not in drawn:
            raise InputError(
                "a table's entry is that of the step's own sample: call grad(x) with no draw"
            )
        if 0 not in drawn and self.sampled and surroundings.usual_draw(self.scope).batch > 1:
            raise InputError(
                "batch is the size of the step's own sample, and no call uses that here"
            )

    def _ways(self) -> list[Way]:
        ways: list[Way] = []
        mode = 0
        while mode < self.modes:  # the first run finds how many there are
            pending: list[tuple[bool, ...]] = [()]
            while pending:
                if len(ways) >= MAX_OUTCOMES:
                    raise InputError(f"a step is limited to {MAX_OUTCOMES} outcomes")
                told = pending.pop()
                way = self.source.checked_step(partial(Way.taken, self, mode, told), self.scope)
                pending += [(*way.coins[:i], False) for i in range(len(told), len(way.coins))]
                ways.append(way)
            mode += 1
        return ways
