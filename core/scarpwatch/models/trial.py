"""A model's speed and outputs on a fixed input, for comparing one device with another."""

import time
from dataclasses import dataclass

import numpy as np

from scarpwatch.models.runtime import Model, Outputs

# Recent GPUs convolve in TF32, so their outputs never match the CPU's exactly.
TOLERANCE = 0.02
_SIDE_PX = 512


@dataclass(frozen=True)
class Trial:
    outputs: Outputs
    megapixels_per_second: float

    @classmethod
    def of(cls, model: Model) -> "Trial":
        image = np.random.default_rng(0).integers(0, 256, (1, _SIDE_PX, _SIDE_PX, 3), np.uint8)
        batch = image.repeat(model.batch_size, axis=0)
        outputs = {name: values[:1] for name, values in model.run(batch).items()}
        pixels, start = 0, time.perf_counter()
        while (seconds := time.perf_counter() - start) < 1:
            model.run(batch)
            pixels += len(batch) * _SIDE_PX**2
        return cls(outputs, pixels / seconds / 1e6)

    def difference_from(self, reference: "Trial") -> float:
        """The largest difference, as a share of that output's largest value or of 1."""
        shares = [
            np.abs(self.outputs[name] - values).max() / max(np.abs(values).max(), 1)
            for name, values in reference.outputs.items()
        ]
        return float(np.max(shares))
