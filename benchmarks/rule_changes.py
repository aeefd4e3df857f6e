"""How often the `eval` check passes an edit, and the trials that it takes. Seeded, with no sandbox.

Run: python -m benchmarks.rule_changes
"""

from random import Random
from statistics import mean

from loopd.evals.comparison import Pair, decide

REPEATS = 2000


def measure(chance, rates, require="better", edit=1, base=None):
    """`rates` are each fixture's, before and after. `base` holds the trials that earlier edits paid for."""
    base = base or [[] for _ in rates]
    pairs = [Pair(kept, []) for kept in base]
    trials = 0
    while (decision := decide(pairs, require, edit)).word == "open":
        for pair, both, wanted in zip(pairs, rates, decision.wanted, strict=True):
            for outcomes, rate in zip(pair, both, strict=True):
                while len(outcomes) < wanted:
                    outcomes.append("passed" if chance.random() < rate else "failed")
                    trials += 1
    return decision.word in ("better", "no-worse"), trials


def keep_trying(chance, rates, runs, attempts=3):
    """Until an edit passes. A run's attempts share the base's trials, as in the engine."""
    total = 0
    for run in range(runs):
        base = [[] for _ in rates]
        for attempt in range(1, attempts + 1):
            passed, trials = measure(chance, rates, edit=run * attempts + attempt, base=base)
            total += trials
            if passed:
                return True, total
    return False, total


def simulate(case, repeats=REPEATS):
    """The share that passed, and the mean and the most trials."""
    chance = Random(1)
    passed, trials = zip(*(case(chance) for _ in range(repeats)), strict=True)
    return mean(passed), mean(trials), max(trials)


USELESS = [(0.4, 0.4)] * 3
USEFUL = [(0.4, 0.9)] * 3
STEADY = [(0.9, 0.9)] * 3
CASES = {
    "better: useless, 40 %": lambda chance: measure(chance, USELESS),
    "better: useless, 10 fixtures": lambda chance: measure(chance, [(n / 10 + 0.05,) * 2 for n in range(10)]),
    "better: any of 3 useless edits": lambda chance: keep_trying(chance, USELESS, runs=1),
    "better: any of 30 useless edits": lambda chance: keep_trying(chance, USELESS, runs=10),
    "better: 40 % to 90 %": lambda chance: measure(chance, USEFUL),
    "better: the same, 2 fixtures": lambda chance: measure(chance, USEFUL[:2]),
    "better: the same, third edit": lambda chance: measure(chance, USEFUL, edit=3),
    "better: the same, thirtieth edit": lambda chance: measure(chance, USEFUL, edit=30),
    "better: the same, in 1 fixture of 3": lambda chance: measure(chance, [USEFUL[0], *STEADY[1:]]),
    "better: 40 % to 60 %": lambda chance: measure(chance, [(0.4, 0.6)] * 3),
    "no-worse: harmless, 90 %": lambda chance: measure(chance, STEADY, "no-worse"),
    "no-worse: 1 fixture of 3 falls to 40 %": lambda chance: measure(
        chance, [(0.9, 0.4), *STEADY[1:]], "no-worse"
    ),
}


def main():
    for name, case in CASES.items():
        share, trials, most = simulate(case)
        print(f"{name:42} passes {share:6.1%}  trials: mean {trials:5.0f}, most {most}", flush=True)


if __name__ == "__main__":
    main()
