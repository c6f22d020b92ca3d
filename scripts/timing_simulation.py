"""How often the verdicts are right on simulated timers. Needs no GPU: python -m scripts.timing_simulation"""

from tests.gpu.simulation import CONDITIONS, verdicts

TRIALS = 1000

print("| timer | equal read as different | equal read as same | 2% slower found |\n|---|---|---|---|")
for name, condition in CONDITIONS.items():
    equal, slower = verdicts(1, TRIALS, **condition), verdicts(1.02, TRIALS, **condition)
    counts = equal["faster"] + equal["slower"], equal["same"], slower["slower"]
    print(f"| {name} |", " | ".join(f"{count / TRIALS:.1%}" for count in counts), "|", flush=True)
