"""Counts of what happened in a run. Those named "FAULT: ..." must be zero."""


def faults(tally):
    return {name: count for name, count in tally.items() if count and name.startswith("FAULT")}


def passed(title, tally):
    print(title)
    for name, count in sorted(tally.items(), reverse=True):
        print(f"{count:>9,}  {name}", flush=True)
    return not faults(tally)
