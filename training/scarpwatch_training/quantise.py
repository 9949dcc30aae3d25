"""A graph in 8-bit integers, which x86 CPUs run faster."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from scarpwatch.errors import InvalidOptionError
from scarpwatch_training.batches import BatchSampler
from scarpwatch_training.chips import load_chips
from scarpwatch_training.run_folder import RunRecord

CALIBRATION_BATCHES = 12
CALIBRATION_BATCH = 8


def to_int8(graph: bytes, record: RunRecord) -> bytes:
    """Each layer's range comes from crops like those of the run, so its sets must be at hand."""
    from onnxruntime.quantization import QuantType, quant_pre_process, quantize_static

    if record.network != "scarpnet":
        raise InvalidOptionError("--int8 is only for the scarpnet network.")
    model = onnx.load_from_string(graph)
    # Rounded logits would give outlines in steps, and many equal scores.
    logits = {node.input[0] for node in model.graph.node if node.op_type == "Sigmoid"}
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "int8.onnx")
        quant_pre_process(model, path, skip_optimization=True, skip_symbolic_shape=True)
        quantize_static(
            path,
            path,
            _Reader(_crops(record)),
            op_types_to_quantize=["Conv", "Add", "Concat", "Relu", "Resize"],
            nodes_to_exclude=[node.name for node in model.graph.node if node.output[0] in logits],
            per_channel=True,
            # Without VNNI, products of full-range weights overflow 16 bits.
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            # The mean of the batches' extremes, so that one outlier cannot coarsen a layer.
            extra_options={"CalibMovingAverage": True},
        )
        return path.read_bytes()


def _crops(record: RunRecord) -> Iterator[NDArray[np.uint8]]:
    config = record.config
    sets = [
        (load_chips(each, "train", record.scale, config.bands), each.weight) for each in config.sets
    ]
    sampler = BatchSampler(sets, config)
    with ThreadPoolExecutor(1) as pool:
        for step in range(CALIBRATION_BATCHES):
            yield sampler.draw(step, CALIBRATION_BATCH, pool).images.contiguous().numpy()


class _Reader:
    def __init__(self, batches: Iterator[NDArray[np.uint8]]) -> None:
        self._feeds = ({"image": batch} for batch in batches)

    def get_next(self) -> dict[str, Any] | None:
        return next(self._feeds, None)
