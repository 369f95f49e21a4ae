"""A live model as a bundle, as one ONNX file and in int8, on one core.

python benchmarks/papers/formats.py [MODEL DATASET]
"""

import os
import sys
from pathlib import Path

import cv2
from speed import seconds

from unlens import load_model
from unlens.bundle.stages import Graph
from unlens.datasets import open_pairs
from unlens.progress import ignore_progress
from unlens_models.int8 import quantize
from unlens_models.single_file import single_file

DATA = Path(os.environ.get("UNLENS_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))

if __name__ == "__main__":
    cv2.setNumThreads(1)
    name, dataset = sys.argv[1:] or ("dlmd", DATA / "dlmd")
    model = load_model(name)
    pairs = open_pairs(Path(dataset), remembered=model.manifest.pixels, split="train")
    verdict = quantize(model, pairs, ignore_progress)[1]
    print(f"int8: {verdict.speedup:.2f}× the speed, at a cost of {verdict.cost_db:.3f} dB")

    graph = single_file(model)
    network, measurement = Graph(graph), pairs[0].measurement
    batch = model.trace(measurement)["measurement"]
    alone, bundle = seconds(lambda: network(batch), 30), seconds(lambda: model(measurement), 30)
    print(f"One ONNX file of {len(graph) / 1e6:.1f} MB: {1000 * alone:.1f} ms")
    print(f"The bundle: {1000 * bundle:.1f} ms")
