"""One job with all products, printing the seconds spent inside the network: SCENE OUT."""

import sys
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scarpwatch.models.runtime import Model, Outputs
from scarpwatch.models.store import ModelStore
from scarpwatch.options import DEFAULT_MODEL, JobOptions
from scarpwatch.pipeline import detect_file


class TimedModel(Model):
    seconds = 0.0

    def run(self, images: NDArray[np.uint8]) -> Outputs:
        started = time.perf_counter()
        outputs = super().run(images)
        self.seconds += time.perf_counter() - started
        return outputs


model = TimedModel(ModelStore().get(DEFAULT_MODEL), "cpu")
detect_file(Path(sys.argv[1]), Path(sys.argv[2]), JobOptions(), model)
print(model.seconds)
