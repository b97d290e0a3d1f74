from statistics import median

FEWEST_SAMPLES = NOTICEABLE = RISE = LEAK_RATE = 0  # port.rs fills these in.


def leaks(samples: "list[tuple[str, int, int]]") -> "tuple[bool, float] | None":
    """Whether memory leaks, and its late growth in bytes an iteration; None if there are too few samples.

    A sample is its mark, the iterations so far, and the bytes held.
    """
    marks = [mark for mark, _, _ in samples] + ["iteration", "freed"]
    start = marks.index("iteration")
    run = [sample for sample in samples[start : marks.index("freed", start)] if sample[0] == "iteration"]
    if len(run) < FEWEST_SAMPLES:
        return None
    # The medians of three stretches of the late half, which a single spike does not move.
    late = run[len(run) // 2 :]
    parts = [late[third * len(late) // 3 : (third + 1) * len(late) // 3] for third in range(3)]
    first, second, third = (median(sample[2] for sample in part) for part in parts)
    span = median(sample[1] for sample in parts[2]) - median(sample[1] for sample in parts[0])
    grown = max(sample[2] for sample in run) - run[0][2]
    stops = [(a, b) for a, b in zip(samples, samples[1:]) if (a[0], b[0]) == ("freed", "emptied")]
    if stops and stops[-1][1][1] > stops[0][1][1]:
        # No cache can hide a leak between two emptyings.
        (_, begun, before), (_, done, after) = stops[0][1], stops[-1][1]
        kept = after - before >= max(NOTICEABLE, LEAK_RATE * (done - begun))
        goes_on = kept and third - run[len(run) // 4][2] >= RISE
    else:
        returned = stops[0][0][2] - stops[0][1][2] if stops else 0
        goes_on = min(second - first, third - second) >= RISE and returned < max(NOTICEABLE, grown / 2)
    return goes_on and grown >= NOTICEABLE, (third - first) / span if span else 0.0
