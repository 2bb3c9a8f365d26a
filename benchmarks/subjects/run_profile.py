"""One of Playhead's workloads under a sampler. Its figures are the seconds that went to each layer."""

import random
import re
import runpy
import signal
import time
from collections import Counter
from pathlib import Path

import common

# By a file's path. Time in any other file goes to the nearest caller that is among these.
LAYERS = {
    "store": re.compile("/playhead/store/|/playhead/runtime/reader"),
    "codec": re.compile("/playhead/history/"),
    "machine": re.compile("/playhead/(machine|expressions)/"),
    "attempts": re.compile("/playhead/connectors/"),
    "host": re.compile("/playhead/(runtime|engine|rerun)/"),
    "libraries": re.compile("/(asyncio|aiohttp)/"),
}
_INTERVAL_SECONDS = 0.001


class Sampler(common.Stopwatch):
    """It samples at random, or it would keep step with a chain's commits."""

    def __enter__(self):
        self._spent, self._layers = Counter(dict.fromkeys(LAYERS, 0)), {}
        signal.signal(signal.SIGALRM, self._sample)
        self._arm()
        return super().__enter__()

    def __exit__(self, *exception):
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        self.update(self._spent)

    def _arm(self):
        seconds = random.expovariate(1 / _INTERVAL_SECONDS) + 1e-6
        self._due = time.perf_counter() + seconds
        signal.setitimer(signal.ITIMER_REAL, seconds)

    def _sample(self, _, frame):
        late = time.perf_counter() - self._due  # a signal waits for a call into C to return
        while frame and not self._layer_of(frame.f_code.co_filename):
            frame = frame.f_back
        self._spent[self._layer_of(frame.f_code.co_filename) if frame else "host"] += _INTERVAL_SECONDS + late
        self._arm()

    def _layer_of(self, path):
        if path not in self._layers:
            self._layers[path] = next((name for name, paths in LAYERS.items() if paths.search(path)), None)
        return self._layers[path]


common.Stopwatch = Sampler
runpy.run_path(str(Path(__file__).with_name("run_playhead.py")))
