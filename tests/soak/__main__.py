"""Runs rounds in child processes, on each target in turn, until enough cases have run. The same command resumes.

Every other process is in MIOpen's default find mode, and the rest measure nothing.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

TARGETS = ("gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201")
MODES = ("DYNAMIC_HYBRID", "FAST")


def entries(journal):
    lines = journal.read_text().splitlines() if journal.exists() else []
    return [json.loads(line) for line in lines if line.endswith("}")]


def run_batch(options, batch):
    """Runs a batch of rounds in a child process. A crash is charged to the last logged case, and the batch goes on."""
    target = "local" if options.gpu else TARGETS[batch % len(TARGETS)]
    journal = options.journal / f"seed-{options.seed}-batch-{batch}-{target}.jsonl"
    device = [] if options.gpu else ["-m", "pymiopen", "virtual", "run", "--target", target, "--", "python"]
    rounds = range(batch * options.rounds, (batch + 1) * options.rounds)
    while left := sorted(set(rounds) - {each["round"] for each in entries(journal) if "finished" in each}):
        before = len(entries(journal))
        command = [sys.executable, *device, "-m", "soak.rounds", journal, options.seed, *left]
        variables = {"OMP_NUM_THREADS": "1", "MIOPEN_FIND_MODE": MODES[batch % 2]}
        status = subprocess.run(map(str, command), env=os.environ | variables).returncode
        if status in (130, -2):
            raise KeyboardInterrupt
        if status and len(entries(journal)) == before:
            raise SystemExit(f"The soak cannot start on {target}.")
        if status:
            crash = entries(journal)[-1] | {"outcome": "crashed", "detail": f"exit status {status}", "finished": True}
            with journal.open("a") as file:
                print("\n" + json.dumps({"family": "unknown"} | crash), file=file)
    outcomes = {(each["round"], each["case"]): each for each in entries(journal) if "outcome" in each}
    return [each | {"target": target, "mode": MODES[batch % 2]} for each in outcomes.values()]


def main():
    parser = argparse.ArgumentParser(prog="python -m soak", description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000, help="how many to run, not counting those refused")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--journal", type=Path, default=Path("build/soak"), help="a folder; delete it to start again")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=30, help="in a process; many, as MIOpen may confuse two problems")
    parser.add_argument("--gpu", action="store_true", help="run on the local GPU, and not on the virtual targets")
    options = parser.parse_args()
    options.journal.mkdir(parents=True, exist_ok=True)
    results, counts = [], Counter()
    with ThreadPoolExecutor(options.jobs) as pool:
        batches = (pool.submit(run_batch, options, batch) for batch in itertools.count())
        running = set(itertools.islice(batches, options.jobs))
        while running:
            running.remove(finished := next(as_completed(running)))
            for each in finished.result():
                results.append(each)
                counts[each["outcome"]] += 1
                if each["outcome"] in ("wrong", "crashed"):
                    print("{outcome} on {target} in {mode}, round {round}: {case}\n  {detail}".format(**each))
            print(", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()), flush=True)
            if counts.total() - counts["refused"] < options.cases:
                running.add(next(batches))
    ran = Counter((each["family"], each["detail"]) for each in results if each["outcome"] == "right")
    for (family, how), count in sorted(ran.items()):
        print(f"{family:22} {how:40} {count:7,}")
    sys.exit(bool(counts["wrong"] or counts["crashed"]))


main()
