"""Runs the contenders in turn, each in a process of its own."""

import json
import math
import select
import subprocess
import sys
import tempfile
from pathlib import Path

from .contenders import peers_for

PATIENCE = 20  # seconds that a peer gets for a cell


class Track:
    def __init__(self, interpreters, seconds):
        """A contender runs in the first interpreter that can import it: this one, then those given."""
        self.interpreters, self.seconds, self.workers = [sys.executable, *interpreters], seconds, {}
        self.folder = tempfile.TemporaryDirectory()

    def _start(self, who):
        for python in self.interpreters:
            worker = subprocess.Popen(
                [python, "-m", "race.worker", who], cwd=Path(__file__).parents[1], text=True, bufsize=1,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=None if who == "fastreg" else subprocess.DEVNULL,
            )  # fmt: skip
            if worker.stdout.readline():
                return worker
        print(f"No interpreter has {who}, so it is left out.")
        return None

    def time(self, who, cell, to_beat=math.inf):
        if who not in self.workers:
            self.workers[who] = self._start(who)
        if (worker := self.workers[who]) is None:
            return None
        print(json.dumps([cell, f"{self.folder.name}/answer.npy", to_beat, self.seconds]), file=worker.stdin)
        ready = select.select([worker.stdout], [], [], None if who == "fastreg" else PATIENCE)[0]
        if ready and (reply := worker.stdout.readline()):
            return json.loads(reply)
        self.workers.pop(who).kill()
        if who == "fastreg":
            raise RuntimeError(f"fastreg failed on {cell}")
        return None

    def race(self, cell):
        """fastreg's time, then the name and time of the fastest peer that passes: None and infinity if none does."""
        ours, fastest, theirs = self.time("fastreg", cell), None, math.inf
        for who in peers_for(cell):
            if (seconds := self.time(who, cell, theirs)) is not None and seconds < theirs:
                fastest, theirs = who, seconds
        return ours, fastest, theirs
