"""The fault suite. As it stands it injects every kind of fault once; `make chaos` goes on to 200."""

import json
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from hack.testbed.kube import eventually
from tests.support.chaos import faults, invariants
from tests.support.chaos.pods import SCORES
from tests.support.chaos.world import SELECTIONS, World

SEED = int(os.environ.get("CHAOS_SEED", 1))
FAULTS = int(os.environ.get("CHAOS_FAULTS", 1))


def inject(world, position, injected):
    """One lane: all of its faults in a seeded order, again and again until there have been enough."""
    dice = random.Random(f"{SEED} {position}")
    for round_number in count():
        lane = faults.lanes(round_number)[position]
        for name in dice.sample(list(lane), len(lane)):
            if round_number and len(injected) >= FAULTS:
                return
            print(f"{time.strftime('%X')} {name}\n", end="", flush=True)
            lane[name](world, dice)
            injected.append(name)
            time.sleep(dice.uniform(0, 1))


def storm(world, pool):
    injected = []
    world.kubelet.pace, world.feeding = 1, True
    list(pool.map(lambda position: inject(world, position, injected), range(len(faults.lanes(0)))))
    if FAULTS > 1:  # the operator takes a minute to notice, so the short form leaves this one out
        world.await_write()
        world.proxy.silence_watches()
        world.add_run("final")
        injected.append("silence the watches for good")
    world.kubelet.pace, world.feeding = 0, False
    return injected


def settle(world):
    def stuck():
        return json.dumps(
            {run["metadata"]["name"]: run.get("status") for run in world.unfinished()}, indent=1
        )

    eventually(lambda: world.errors or not world.unfinished(), stuck, seconds=300)
    assert not world.errors, world.errors[0]


def test_no_fault_loses_work_or_changes_a_score(tmp_path):
    print(f"\nseed {SEED}; logs are in {tmp_path}")
    # A restarted API server lives as long as the thread that started it, so the pool goes last.
    with ThreadPoolExecutor(8) as pool, World(tmp_path, SEED) as world:
        world.start()
        calm = {selection: world.add_run(selection) for selection in SELECTIONS}
        undisturbed = {selection: world.site.await_end(run) for selection, run in calm.items()}
        assert undisturbed["final"]["final"]
        assert undisturbed["final"]["metrics"]["score"] == pytest.approx(100 * sum(SCORES.values()) / 7)

        injected = storm(world, pool)
        print(time.strftime("%X"), "calm")
        settle(world)

        invariants.check_results_are_single_and_unchanged(world)
        alike = invariants.check_metrics(world, undisturbed)
        tries = [past for run in world.runs for r in world.site.results(run).values() for past in r["tries"]]
        print(f"{len(injected)} faults, seed {SEED}: {dict(Counter(injected))}")
        print(
            f"{len(world.runs)} runs, {alike} with undisturbed metrics; {len(world.result_versions)} attempts"
        )
        print(f"{len(tries)} tries: {dict(Counter(past['reason'] for past in tries).most_common())}")
        print(f"answers {dict(world.proxy.seen)}; the operator exited {world.operator.own_exits} times")
        invariants.check_tries(world)
        invariants.check_nothing_is_left(world)
        assert not world.errors, world.errors[0]
        assert "will be tried again\nTraceback" not in world.operator.log.read_text()
