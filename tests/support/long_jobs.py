"""A made-up job that runs for long, as bursts and as segments."""

from traces import MS, US, Trace

S = 1000 * MS


def steps(trace, count, gemm=6 * MS):
    """Each takes 4 ms more than its `gemm`."""
    for _ in range(count):
        trace.kernel("gemm", gemm // 3 - US, times=3, counters=(99, 50, 80, 20, 30))
        trace.kernel("adam", 2 * MS - US, counters=(99, 80, 0, 90, 10))
        trace.wait(2 * MS)
    return trace


def in_bursts(bursts=5, gemm=6 * MS, **process):
    """Twenty steps, and then a pause of nine times their length."""
    trace = Trace(**process)
    for number in range(bursts):
        start = trace.now + US
        end = steps(trace, 20, gemm).now + US
        costs = {
            "cost_ns": (end - start) // 20,
            "attached_cost_ns": (end - start) // 10 * bool(number),
        }
        trace.add("burst", start=start, end=end, cause="schedule", **costs)
        trace.wait(9 * (end - start))
        trace.add("pause", start=end, end=trace.now + US)
    return trace


def segments(gemms, run="0123456789abcdef", **process):
    """One of 100 steps for each of the `gemms`."""
    now = S
    for index, gemm in enumerate(gemms):
        trace = Trace(**process).add("segment", run=run, index=index)
        trace.now = now
        now = steps(trace, 100, gemm).now
        yield trace
