"""The networks translated into Paddle's layers, after riffle.paddle.convert."""

import argparse
import operator
import warnings
from typing import Any

import numpy as np
import paddle
import torch
from torch import fx, nn
from torchvision.models.shufflenetv2 import channel_shuffle

import riffle
import riffle.paddle

from ..turns import Work
from .inputs import Make, with_photograph

NAME = f"Paddle {paddle.__version__}"


def _translate(module: Any, data_format: str) -> Any:
    """Paddle's layer, with the same weights."""
    planes = {"data_format": data_format}
    match module:
        case nn.Conv2d():
            geometry = module.kernel_size, module.stride, module.padding, module.dilation, module.groups
            bias = None if module.bias is not None else False
            layer = paddle.nn.Conv2D(
                module.in_channels, module.out_channels, *geometry, bias_attr=bias, **planes
            )
        case nn.BatchNorm2d():
            layer = paddle.nn.BatchNorm2D(module.num_features, **planes)
        case nn.PReLU():
            layer = paddle.nn.PReLU(module.num_parameters, **planes)
        case nn.PixelShuffle():
            layer = paddle.nn.PixelShuffle(module.upscale_factor, **planes)
        case nn.PixelUnshuffle():
            layer = paddle.nn.PixelUnshuffle(module.downscale_factor, **planes)
        case nn.ChannelShuffle():
            layer = paddle.nn.ChannelShuffle(module.groups, **planes)
        case nn.MaxPool2d():
            layer = paddle.nn.MaxPool2D(module.kernel_size, module.stride, module.padding, **planes)
        case nn.ReLU():
            layer = paddle.nn.ReLU()
        case nn.Linear():
            layer = paddle.nn.Linear(module.in_features, module.out_features)
        case _:
            raise SystemExit(f"{type(module).__name__} has no translation into Paddle")
    # The two keep their tensors in one order.
    for ours, theirs in zip(layer.state_dict().values(), module.state_dict().values(), strict=False):
        ours.set_value((theirs.t() if isinstance(module, nn.Linear) else theirs).contiguous().numpy())
    return layer


class Translated(paddle.nn.Layer):  # type: ignore[misc]
    """Runs the graph of a PyTorch model on Paddle's layers and tensors."""

    def __init__(self, model: nn.Module, data_format: str) -> None:
        super().__init__()
        graph = fx.Tracer(autowrap_functions=(channel_shuffle,)).trace(model)
        axes = (0, 1, 2, 3) if data_format == "NCHW" else (0, 3, 1, 2)
        functions = {
            operator.add: operator.add,
            operator.getitem: operator.getitem,
            torch.cat: lambda tensors, dim: paddle.concat(tensors, axes[dim]),
            "chunk": lambda x, count, dim: paddle.chunk(x, count, axes[dim]),
            "mean": lambda x, dims: x.mean([axes[dim] for dim in dims]),
            "output": lambda y: y,
        }
        self.layers = paddle.nn.LayerDict()
        self.calls: list[tuple[fx.Node, Any, Any, list[fx.Node]]] = []
        for node in list(graph.nodes)[1:]:
            arguments, function = node.args, None
            if node.op == "call_module":
                self.layers[node.name] = _translate(model.get_submodule(node.target), data_format)
            elif node.target is channel_shuffle:
                self.layers[node.name] = paddle.nn.ChannelShuffle(node.args[1], data_format)
                arguments = node.args[:1]
            elif (function := functions.get(node.target)) is None:
                raise SystemExit(f"{node.target} has no translation into Paddle")
            dead = [each for each in node.all_input_nodes if max(each.users) is node]
            self.calls.append((node, function, arguments, dead))
        self.input = next(iter(graph.nodes))

    def forward(self, x: Any) -> Any:
        values = {self.input: x}
        for node, function, arguments, dead in self.calls:
            given = fx.node.map_arg(arguments, values.__getitem__)
            values[node] = (function or self.layers[node.name])(*given, **node.kwargs)
            for each in dead:
                del values[each]
        return values[node]


def _job(model: Any, job: str, x: Any) -> Any:
    if job == "inference":
        model.eval()
        return paddle.no_grad()(lambda: model(x))
    optimizer = paddle.optimizer.SGD(0.0, model.parameters())  # the same work, and the weights stay

    def step() -> Any:
        optimizer.clear_grad(set_to_zero=False)
        y = model(x)
        y.square().mean().backward()
        optimizer.step()
        return y.detach()

    return step


def prepare(
    make: Make, job: str, format: str, threads: int, options: argparse.Namespace
) -> tuple[Work, Work]:
    """Stock's step and the converted model's, which have been found to agree with each other and PyTorch."""
    warnings.filterwarnings("ignore", "When training, we now always track")
    paddle.base.core.set_num_threads(threads)
    riffle.set_num_threads(threads)
    model, image = with_photograph(make, options.batch)
    planar = format == "contiguous"
    x = paddle.to_tensor((image if planar else image.permute(0, 2, 3, 1).contiguous()).numpy())
    stock, converted = (Translated(model, "NCHW" if planar else "NHWC") for _ in range(2))
    # The two share their weights, whose place in memory can change a network's time by some percent.
    for weights, twin in zip(stock.parameters(), converted.parameters(), strict=True):
        weights._share_buffer_to(twin)
    theirs, ours = _job(stock, job, x), _job(riffle.paddle.convert(converted), job, x)
    y = theirs().numpy()
    np.testing.assert_array_equal(ours().numpy(), y)
    expected = model.train(job == "training")(image).detach().numpy()
    y = y if planar or y.ndim != 4 else y.transpose(0, 3, 1, 2)
    np.testing.assert_allclose(y, expected, atol=1e-2 * np.abs(expected).max())
    return theirs, ours
