"""One contender's process: reads a cell on each line, and prints its best time, or null."""

import json
import os
import sys
import time
import warnings
from importlib import import_module

import numpy as np
from benchmarks.common import best_time

from .cells import PENALISED, Cell, Data
from .contenders import MODULES, call_for


def measure(who, cell, answer_file, to_beat, seconds):
    """At the loosest tolerance that passes. A peer that is already behind `to_beat` is given up."""
    data = Data(cell)
    searched = who != "fastreg" and (cell.task in PENALISED or hasattr(data.X, "nnz"))
    for attempt, tol in enumerate(10.0 ** -np.arange(3, 15) if searched else [1.0]):
        call, start = call_for(who, data, float(tol)), time.perf_counter()
        answer = call()
        if attempt and time.perf_counter() - start > 2 * to_beat + 0.01:
            return None
        if who == "fastreg":
            np.save(answer_file, data.judged(answer))
        if who == "fastreg" or data.agree(data.judged(answer), np.load(answer_file)):
            return best_time(call, seconds, warm=True)
    return None


def serve(who):
    warnings.simplefilter("ignore")
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # some peers print
    import_module(MODULES[who])
    print("true", file=replies)
    for line in sys.stdin:
        cell, *rest = json.loads(line)
        try:
            seconds = measure(who, Cell(*cell), *rest)
        except Exception:
            if who == "fastreg":
                raise
            seconds = None  # such as glmnet on one column
        print(json.dumps(seconds), file=replies)


if __name__ == "__main__":
    serve(sys.argv[1])
