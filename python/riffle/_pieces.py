"""The steps as reshapes and transpositions, for frameworks that must see their own operators.

An extent may be symbolic.
"""

from collections.abc import Sequence

from ._chain import Step, Steps

PLANAR = {"nchw": True, "nhwc": False}
MODES = {
    "channel": "channel",
    "scalar": "scalar",
    "all": "scalar",
    "element": "element",
    "broadcast": "broadcast",
}
# The pieces of a pixel shuffle's axes, by layout and order: c channels of h x w blocks of i x j pixels.
_DEEP = {"nchw": {"crd": "cijhw", "dcr": "ijchw"}, "nhwc": {"crd": "hwcij", "dcr": "hwijc"}}
_WIDE = {"nchw": "chiwj", "nhwc": "hiwjc"}
CONVERSIONS = ("cast", "normalize", "quantize", "dequantize")
_INVERSES = {
    "channel_shuffle": "channel_unshuffle",
    "channel_unshuffle": "channel_shuffle",
    "pixel_shuffle": "pixel_unshuffle",
    "pixel_unshuffle": "pixel_shuffle",
    "flip": "flip",
}

# A step splits the axes into pieces, permutes those, and gives the result a shape.
Pieces = tuple[list[int], list[int], list[int]]


def _channel_pieces(shape: list[int], name: str, groups: int, layout: str) -> Pieces:
    axis = 1 if PLANAR[layout.lower()] else len(shape) - 1
    pair = [groups, shape[axis] // groups] if name == "channel_shuffle" else [shape[axis] // groups, groups]
    perm = [*range(axis), axis + 1, axis, *range(axis + 2, len(shape) + 1)]
    return [*shape[:axis], *pair, *shape[axis + 1 :]], perm, shape


def _pixel_pieces(shape: list[int], name: str, factor: int, layout: str, order: str) -> Pieces:
    planar, batch = PLANAR[layout.lower()], shape[:-3]
    c, h, w = shape[-3:] if planar else (shape[-1], shape[-3], shape[-2])
    source, target = _DEEP[layout.lower()][order.lower()], _WIDE[layout.lower()]
    if name == "pixel_shuffle":
        extents = {"c": c // (factor * factor), "h": h, "w": w, "i": factor, "j": factor}
        c, h, w = extents["c"], h * factor, w * factor
    else:
        extents = {"c": c, "h": h // factor, "w": w // factor, "i": factor, "j": factor}
        c, h, w = c * factor * factor, extents["h"], extents["w"]
        source, target = target, source
    axis_of = {piece: len(batch) + i for i, piece in enumerate(source)}
    perm = [*range(len(batch)), *[axis_of[piece] for piece in target]]
    return (
        [*batch, *[extents[piece] for piece in source]],
        perm,
        [*batch, *([c, h, w] if planar else [h, w, c])],
    )


def _product(extents: Sequence[int]) -> int:
    count = 1
    for extent in extents:
        count = count * extent
    return count


def sliced(extent: int, start: int | None, stop: int | None, step: int | None) -> tuple[int, int, int]:
    """The first index of a slice, how many it has, and its step. `slice.indices` takes no symbolic extent."""
    step = 1 if step is None else step
    low, high = (0, extent) if step > 0 else (-1, extent - 1)

    def clamped(index: int) -> int:
        return min(max(index + extent if index < 0 else index, low), high)

    first = (low if step > 0 else high) if start is None else clamped(start)
    end = (high if step > 0 else low) if stop is None else clamped(stop)
    return first, max(0, -((first - end) // step)), step


def _extent_after(extent: int, step: Step) -> int:
    if step[0] == "slice":
        return sliced(extent, *step[2:])[1]
    added: int = step[2] + step[3] if step[0] == "pad" else sum([other.shape[step[1]] for other in step[2]])
    return extent + added


def pieces(shape: Sequence[int], step: Step) -> Pieces:
    """Of a step that permutes nothing, only the result's shape tells anything."""
    shape, name, axes = list(shape), step[0], list(range(len(shape)))
    if name in ("prelu", "flip", *CONVERSIONS):
        return shape, axes, shape
    if name in ("slice", "pad", "concat"):
        result = list(shape)
        result[step[1]] = _extent_after(shape[step[1]], step)
        return shape, axes, result
    if name == "pack_channels":
        return shape, axes, [shape[0], (shape[1] + step[1] - 1) // step[1], *shape[2:], step[1]]
    if name == "unpack_channels":
        return shape, axes, [shape[0], step[1], *shape[2:-1]]
    if name == "reshape":
        wanted = list(step[1]) if isinstance(step[1], (tuple, list)) else [step[1]]
        known = _product([extent for extent in wanted if extent != -1])
        return shape, axes, [_product(shape) // known if extent == -1 else extent for extent in wanted]
    if name == "transpose":
        perm = axes[::-1] if step[1] is None else [axes[axis] for axis in step[1]]
        return shape, perm, [shape[axis] for axis in perm]
    return _channel_pieces(shape, *step) if name.startswith("channel") else _pixel_pieces(shape, *step)


def undone(perm: list[int]) -> list[int]:
    place_of = {axis: i for i, axis in enumerate(perm)}
    return [place_of[axis] for axis in range(len(perm))]


def inverse(shape: Sequence[int], steps: Steps) -> Steps:
    """The steps that undo these, which only permute, and start from `shape`."""
    undoing: list[Step] = []
    for step in steps:
        _, perm, result = pieces(shape, step)
        if step[0] == "reshape":
            undoing.append(("reshape", tuple(shape)))
        else:
            undoing.append(
                ("transpose", undone(perm)) if step[0] == "transpose" else (_INVERSES[step[0]], *step[1:])
            )
        shape = result
    return tuple(undoing[::-1])


def slope_shape(rank: int, shape: Sequence[int], mode: str, layout: str) -> Sequence[int]:
    """For a slope of `shape`, one that lines up at the right with an input of this rank."""
    count = _product(shape)
    if count == 1:
        return []
    if MODES[mode.lower()] == "channel":
        return [count, *[1] * (rank - 2 if PLANAR[layout.lower()] else 0)]
    return shape
