#!/usr/bin/env python3
"""Holds the accounting against what the submitters and the jobs wrote in a folder, and the faults that were inflicted."""

import json
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

# The seconds after which a server gives up its link to a host.
SILENCE = 10


@dataclass
class Attempt:
    """One run of a task, by its own account."""

    name: str
    hosts: list[str]
    began: float
    ended: float | None = None
    status: int | None = None
    worked: bool = False


@dataclass
class Fault:
    kind: str
    hosts: list[str]
    began: float
    mended: float = float("inf")


def lines(path):
    return [line.split() for line in path.read_text().splitlines()]


def read_faults(path):
    faults, latest = [], {}
    for time, verb, kind, *hosts in lines(path):
        if verb == "inflict":
            latest[hosts[0]] = Fault(kind, hosts, float(time))
            faults.append(latest[hosts[0]])
        else:
            latest[hosts[0]].mended = float(time)
    return faults


def read_diary(path):
    tasks = defaultdict(dict)
    for verb, job, task, key, time, first, second in lines(path):
        attempts = tasks[int(job), int(task)]
        if verb == "begin":
            attempts[key] = Attempt(first, second.split(","), float(time))
        else:
            attempts[key].ended, attempts[key].status, attempts[key].worked = float(time), int(first), second == "done"
    return {task: list(attempts.values()) for task, attempts in tasks.items()}


def read_accounting(path):
    tasks = defaultdict(list)
    for record in json.loads(path.read_text())["endings"]:
        if "launch" not in record:
            tasks[record["job"], record.get("task", 0)].append(record)
    return tasks


def moment(record, field):
    """A parallel run that was lost while its hosts got ready has no start."""
    return datetime.fromisoformat(record.get(field, record["submitted"])).timestamp()


def struck(faults, kinds, hosts, start, end):
    return any(f.kind in kinds and set(f.hosts) & set(hosts) and f.began <= end and start <= f.mended for f in faults)


def judge_task(name, attempts, records, faults):
    """Yields what is wrong with one task."""
    kind, rerunnable = name.split("-")[:2]
    if [r["sequel"] == "done" for r in records] != [False] * (len(records) - 1) + [True]:
        yield "is not accounted exactly once at its end"
        return
    if rerunnable == "n" and len(attempts) > 1:
        yield "began twice"
    if len(attempts) > len(records):
        yield "began more often than is accounted"

    lost = [r for r in records if r["cause"] == "host_lost"]
    # Work goes to a crashed host until the server notices, which may be after it has booted. Such a run never begins.
    unnoticed = SILENCE if len(attempts) < len(records) else 0
    for record in lost:
        hosts = [record.get("cause_host", record["host"])]
        # A script that is held back for a silent host starts elsewhere. Any other loss needs a crash.
        held_back = "started" not in record and record["sequel"] == "requeued"
        if not held_back and not struck(faults, {"crash"}, hosts, moment(record, "started") - unnoticed, moment(record, "ended")):
            yield "was lost with a host that had not crashed"
    if sum(a.ended is None for a in attempts) > len(lost):
        yield "did not run to its end, though no host was lost"
    if any(r not in lost for r in records[:-1]):
        yield "was started again, though no host was lost"

    last = records[-1]
    if last in lost:
        if rerunnable == "y":
            yield "was lost and not run again"
    elif not attempts or attempts[-1].status != last["exit_status"] or attempts[-1].hosts[0] != last["host"]:
        yield "is accounted otherwise than it ended"

    # MPI's own connections give up when there is no route. Launches must outlast that.
    excuses = {"crash", "cut", "split"} if kind == "mpi" else {"crash"}
    if any(a.ended and not a.worked and not struck(faults, excuses, a.hosts, a.began, a.ended) for a in attempts):
        yield "lost one of its processes"


def main(folder):
    faults, diary, accounting = read_faults(folder / "faults"), read_diary(folder / "diary"), read_accounting(folder / "accounting.json")
    acknowledged = [(int(job), name) for job, name in lines(folder / "acknowledged")]
    # A job whose submitter crashed before it heard is held to the same promises.
    jobs = set(acknowledged) | {(job, r["name"]) for (job, _), records in accounting.items() for r in records}
    jobs |= {(job, a.name) for (job, _), attempts in diary.items() for a in attempts}

    broken = [f"number {job} was given twice" for job, n in Counter(job for job, _ in jobs).items() if n > 1]
    broken += [f"{name} was submitted once and queued twice" for name, n in Counter(name for _, name in jobs).items() if n > 1]
    broken += [f"a submit was refused: {line}" for line in set((folder / "refused").read_text().splitlines())]
    for job, name in sorted(jobs):
        for task in range(1, int(name.split("-")[2]) + 1) or [0]:
            attempts, records = diary.get((job, task), []), accounting.get((job, task), [])
            told = [(r["host"], r["cause"], r["exit_status"], r["sequel"], r.get("detail")) for r in records]
            broken += [f"{job}.{task} {name} {wrong}: {attempts} {told}" for wrong in judge_task(name, attempts, records, faults)]

    def tally(words):
        return ", ".join(f"{n} {word}" for word, n in sorted(Counter(words).items()))

    lost = [r["sequel"] == "done" for records in accounting.values() for r in records if r["cause"] == "host_lost"]
    unbegun = sum(task not in diary for task in accounting)
    mpi = [a.worked for attempts in diary.values() for a in attempts if a.name.startswith("mpi") and a.ended]
    print(f"{len(faults)} faults: {tally(f.kind for f in faults)}; {sum(f.mended - f.began > SILENCE for f in faults)} outlasted max_unheard")
    print(f"{len(acknowledged)} jobs acknowledged: {tally(name.split('-')[0] for _, name in acknowledged)}")
    print(f"{len(accounting)} tasks accounted; crashed hosts ended {lost.count(True)} ({unbegun} before they began), and made {lost.count(False)} run again")
    if mpi:
        print(f"{mpi.count(True)} of {len(mpi)} mpirun commands that returned had the right sum")
    print(f"{len(broken)} promises broken", *broken[:20], sep="\n")
    return bool(broken)


sys.exit(main(Path(sys.argv[1])))
