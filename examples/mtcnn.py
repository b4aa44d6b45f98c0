"""Finds faces with the trained MTCNN of facenet-pytorch, in ONNX Runtime with and without Riffle.

Install that package with --no-deps, as it pins an old PyTorch. The picture is matplotlib's sample, unless a
file is named.
"""

import logging
import os
import statistics
import sys
import time
import warnings
from typing import Any

import numpy as np
import onnxruntime
import torch
from facenet_pytorch import MTCNN
from matplotlib.cbook import get_sample_data
from PIL import Image

import riffle.onnx

# Each stage, with the side of its input. The first slides over a picture of any size.
STAGES = {"pnet": 64, "rnet": 24, "onet": 48}


def export(name: str) -> bytes:
    any_size = torch.export.Dim.DYNAMIC
    axes = dict.fromkeys((0, 2, 3) if name == "pnet" else (0,), any_size)
    x = torch.zeros(2, 3, STAGES[name], STAGES[name])
    program: Any = torch.onnx.export(
        getattr(MTCNN(), name).eval(), (x,), dynamic_shapes=(axes,), verbose=False
    )
    return bytes(program.model_proto.SerializeToString())


class Stage(torch.nn.Module):
    """Runs a session for MTCNN, and adds up its time."""

    def __init__(self, session: Any) -> None:
        super().__init__()
        self.session, self.seconds = session, 0.0
        self.anchor = torch.nn.Parameter(torch.zeros(()))  # MTCNN takes its type from a parameter

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        feed = {"x": x.contiguous().numpy()}
        start = time.perf_counter()
        outputs = self.session.run(None, feed)
        self.seconds += time.perf_counter() - start
        return [torch.from_numpy(output) for output in outputs]


def detect(detector: Any, picture: Image.Image) -> tuple[Any, float, float]:
    """The boxes, scores and landmarks; the seconds in all; and those in the networks."""
    stages = [getattr(detector, name) for name in STAGES]
    for stage in stages:
        stage.seconds = 0.0
    start = time.perf_counter()
    faces = detector.detect(picture, landmarks=True)
    return faces, time.perf_counter() - start, sum(stage.seconds for stage in stages)


def main() -> None:
    # The package's weights are pickles of an old kind. They need the same trust as its code.
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    warnings.simplefilter("ignore")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    path = sys.argv[1] if sys.argv[1:] else get_sample_data("grace_hopper.jpg", asfileobj=False)
    picture = Image.open(path).convert("RGB")
    torch.set_num_threads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    stock, faster = MTCNN(), MTCNN()
    for name in STAGES:
        model = export(name)
        setattr(stock, name, Stage(onnxruntime.InferenceSession(model, options)))
        setattr(faster, name, Stage(riffle.onnx.session(model, options)))

    rounds = [(detect(stock, picture), detect(faster, picture)) for _ in range(20)]
    theirs, ours = (faces for faces, _, _ in rounds[0])
    np.testing.assert_equal(ours, theirs)
    print(f"Faces found: {0 if ours[0] is None else len(ours[0])}, with the same boxes, scores and landmarks")
    for column, what in (2, "The three networks"), (1, "The whole detector"):
        before, after = (statistics.median(pair[side][column] for pair in rounds) for side in (0, 1))
        print(f"{what}: {1e3 * before:.1f} ms before, {1e3 * after:.1f} ms after: {before / after:.2f} times")


if __name__ == "__main__":
    main()
