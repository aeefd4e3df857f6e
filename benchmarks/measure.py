import resource
import statistics
import time


def cpu_seconds():
    """Of this process and the children that it has waited for."""
    used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(each.ru_utime + each.ru_stime for each in used)


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def medians(rounds, **rivals):
    """Seconds for each. They take turns, so that a busy machine slows them alike."""
    times = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, work in rivals.items():
            start = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each) for name, each in times.items()}


def print_milliseconds(figures):
    """`figures[group][row][column]` is in seconds. The groups stand side by side."""
    rows = next(iter(figures.values()))
    columns = next(iter(rows.values()))
    left = max(map(len, rows))
    width = 28 // len(columns)
    print(f"\n{'':{left}}", *(f"{group!s:>{width * len(columns)}}" for group in figures))
    print(f"{'Milliseconds':{left}}", *["".join(f"{name:>{width}}" for name in columns)] * len(figures))
    for row in rows:
        groups = [group[row].values() for group in figures.values()]
        print(f"{row:{left}}", *("".join(f"{1000 * each:{width},.0f}" for each in group) for group in groups))
