"""OpenCV, torchvision and ncnn, on the cases that prepare one picture for a network.

Each stops at f32, which spares it a pass where the case asks for a narrower type.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .composite import parameters
from .problem import Contender, Problem


@dataclass
class Picture:
    """(pixel - mean) * scale, for each of the three planes."""

    pixels: Any  # of NumPy: rows, columns, and 3 or 4 channels
    mean: list[float]
    scale: list[float]
    swaps: bool = False  # red and blue
    border: tuple[int, int] = (0, 0)  # rows above and below
    border_value: int = 0


def _picture(p: Problem) -> Picture | None:
    if len(p.case.steps) < 2 or p.device != "cpu" or p.dtype != torch.uint8:
        return None
    *geometry, move, last = p.case.steps
    is_planes = move.options.get("perm") == "0,3,1,2" and last.shape[:2] == [1, 3]
    if not is_planes or last.op not in ("normalize", "cast") or not p.out.dtype.is_floating_point:
        return None
    factors, offsets = ((each * 3)[:3] for each in parameters(last))
    if last.op == "cast" and (offsets or not factors):
        return None
    scale = factors if last.op == "cast" else [1 / factor for factor in factors]
    picture = Picture(p.x[0].numpy(), offsets or [0.0] * 3, scale)
    for step in geometry:
        if step.op == "flip" and step.axis == 3 and step.shape[3] == 3:
            picture.swaps = not picture.swaps
        elif step.op == "pad" and step.axis == 1 and picture.border == (0, 0):
            picture.border, picture.border_value = step.padding, int(step.options.get("value", 0))
        elif step.op != "slice" or step.axis != 3 or step.shape[3] != 4 or step.kept.indices(4) != (0, 3, 1):
            return None
    return picture


def opencv(p: Problem) -> Iterator[Contender]:
    picture = _picture(p)
    if picture is None:
        return
    import cv2

    cv2.setNumThreads(torch.get_num_threads())
    options = cv2.dnn.Image2BlobParams(picture.scale, (0, 0), picture.mean, picture.swaps)
    blob = np.empty(p.out.shape, np.float32)

    def run() -> Any:
        pixels = picture.pixels
        if pixels.shape[2] == 4:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
        if any(picture.border):
            pixels = cv2.copyMakeBorder(
                pixels, *picture.border, 0, 0, cv2.BORDER_CONSTANT, value=[picture.border_value] * 3
            )
        return cv2.dnn.blobFromImageWithParams(pixels, blob, options)

    yield run


def torchvision(p: Problem) -> Iterator[Contender]:
    picture = _picture(p)
    if picture is None:
        return
    from torchvision.transforms.v2 import functional

    deviations = [1 / scale for scale in picture.scale]

    def run() -> Any:
        x = torch.from_numpy(picture.pixels).permute(2, 0, 1)[:3].contiguous()
        if picture.swaps:
            x = x.flip(0)
        if any(picture.border):
            x = functional.pad(x, [0, picture.border[0], 0, picture.border[1]], picture.border_value)
        x = functional.to_dtype(x, torch.float32)
        if not any(picture.mean) and len(set(picture.scale)) == 1:
            return x.mul_(picture.scale[0])
        return functional.normalize(x, picture.mean, deviations, inplace=True)

    yield run


def ncnn(p: Problem) -> Iterator[Contender]:
    picture = _picture(p)
    if picture is None:
        return
    import ncnn as library

    rows, columns, channels = picture.pixels.shape
    kinds = library.Mat.PixelType
    kind = (
        kinds.PIXEL_RGBA2RGB if channels == 4 else kinds.PIXEL_BGR2RGB if picture.swaps else kinds.PIXEL_RGB
    )
    options = library.Option()
    options.num_threads = torch.get_num_threads()

    def run() -> Any:
        planes = library.Mat.from_pixels(picture.pixels, kind, columns, rows)
        if any(picture.border):
            planes = library.copy_make_border(
                planes,
                *picture.border,
                0,
                0,
                library.BorderType.BORDER_CONSTANT,
                picture.border_value,
                options,
            )
        planes.substract_mean_normalize(picture.mean if any(picture.mean) else [], picture.scale)
        return np.asarray(planes)

    yield run
