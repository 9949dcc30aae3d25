"""`SoilFinder` as a real model bundle, so that a service finds exactly what a test has drawn."""

import hashlib

from onnx.parser import parse_model

from tests.core.ground import SoilFinder

# Redder soil scores higher.
GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
soil (uint8[N, 3, H, W] image) => (float[N, 1, A, B] probability, float[N, 1, C, D] score) {
    levels = Cast <to = 1> (image)
    red, green, blue = Split <axis = 1> (levels)
    is_soil = Greater (red, green)
    soil = Cast <to = 1> (is_soil)
    probability = AveragePool <kernel_shape = [4, 4], strides = [4, 4]> (soil)
    full = Constant <value = float {255}> ()
    redness = Div (red, full)
    root = Sqrt (redness)
    weighted = Mul (soil, root)
    score = AveragePool <kernel_shape = [8, 8], strides = [8, 8]> (weighted)
}
"""


def add_soil_model(store):
    graph = parse_model(GRAPH).SerializeToString()
    manifest = SoilFinder.manifest.model_copy(update={"sha256": hashlib.sha256(graph).hexdigest()})
    folder = store / manifest.name / manifest.version
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(graph)
    (folder / "manifest.json").write_text(manifest.model_dump_json())
