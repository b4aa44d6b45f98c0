"""What torch.compile and torch.export trace.

The compiler fuses PReLU, transpositions and channel shuffles with their neighbours, and on a GPU its pixel
shuffle is as fast as a copy. On the CPU that one is a scalar loop, so there alone the graph calls Riffle.
"""

from typing import Any

import torch
from torch import Tensor

from .. import _core, _pieces
from .._chain import Step, Steps
from . import _standard

# Below this share for each thread, the call through Python costs more than the kernel gains.
_LEAST_THREAD_ELEMENTS = 1 << 15
# A tensor with fewer channels is taken for an image: the network's input or its result.
_LEAST_INNER_CHANNELS = 16

_library = torch.library.Library("riffle", "FRAGMENT")


def _kernel(x: Tensor, *step: Any) -> Tensor:
    return _core.run(step[0], x.detach(), (step,), None, _core.KEPT)


def _fake(x: Tensor, *step: Any) -> Tensor:
    return _standard.run(x, (step,), _core.KEPT)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    (ctx.inverse,) = _pieces.inverse(inputs[0].shape, (inputs[1:],))


def _backward(ctx: Any, dy: Tensor) -> Any:
    return _shuffle(dy, *ctx.inverse), None, None, None, None


# It takes whichever layout the compiler has chosen for the convolutions. Releases without that tag assume so.
_tags = [
    getattr(torch.Tag, tag) for tag in ("pt2_compliant_tag", "flexible_layout") if hasattr(torch.Tag, tag)
]
_library.define("_shuffle(Tensor x, str name, int factor, str layout, str order) -> Tensor", tags=_tags)
_library.impl("_shuffle", _kernel, "CPU")
torch.library.register_fake("riffle::_shuffle", _fake, lib=_library)
torch.library.register_autograd("riffle::_shuffle", _backward, setup_context=_remember, lib=_library)
_shuffle = torch.ops.riffle._shuffle.default


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _takes_custom_operators() -> bool:
    """Asked while tracing. An export must load with no Riffle, and transforms need PyTorch's rules."""
    if hasattr(torch.compiler, "is_exporting"):
        exporting = torch.compiler.is_exporting()
    else:
        exporting = torch._dynamo.symbolic_convert.InstructionTranslator.current_tx().export
    return not (
        exporting
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _least_elements() -> int:
    return _LEAST_THREAD_ELEMENTS * max(2, torch.get_num_threads())


def _is_outer_layer(x: Tensor, step: Step) -> bool:
    """Whether it takes an image, or gives a contiguous one.

    The compiler keeps channels_last between convolutions. It changes an image's layout within its own
    shuffle, but needs a pass more beside Riffle's: networks then run at 0.82 to 0.96 on Zen 5.
    """
    if step[2].lower() != "nchw" or x.dim() != 4:
        return False
    if step[0] == "pixel_unshuffle":
        return x.shape[1] < _LEAST_INNER_CHANNELS
    return x.stride(1) != 1 and x.shape[1] < _LEAST_INNER_CHANNELS * step[1] ** 2


def shuffle(x: Tensor, step: Step) -> Tensor | None:
    """Riffle's operator, where it wins."""
    if not (step[0].startswith("pixel") and type(x) is Tensor and x.is_cpu and _takes_custom_operators()):
        return None
    if x.is_complex() or x.is_quantized or x.numel() < _least_elements() or _is_outer_layer(x, step):
        return None
    return _shuffle(x, *step)  # type: ignore[no-any-return]


def run(x: Tensor, steps: Steps, format: int) -> Tensor:
    y = x
    for step in steps:
        shuffled = shuffle(y, step)
        y = _standard.apply(y, step) if shuffled is None else shuffled
    return _standard.finish(x, steps, y, format)
