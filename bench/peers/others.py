"""NumPy, Paddle and ONNX Runtime, on the CPU, for cases of one step. Data moves as integers of its width."""

from collections.abc import Iterator
from typing import Any

import torch

from .problem import BITS, Contender, Problem


def bits_of(tensor: torch.Tensor) -> Any:
    return tensor.view(BITS[tensor.element_size()]).numpy()


def numpy(p: Problem) -> Iterator[Contender]:
    import numpy as np

    if p.prelu is None:
        split, perm, _ = p.first.pieces()
        source = bits_of(p.x).reshape(split).transpose(perm)
        target = bits_of(p.out).reshape(source.shape)

        def run() -> Any:
            np.copyto(target, source)
            return p.out

        yield run
    elif p.dtype != torch.bfloat16:
        x, slope = p.x.numpy(), p.slope.numpy()
        yield lambda: np.where(x > 0, x, slope * x)


def paddle(p: Problem) -> Iterator[Contender]:
    import paddle as pd

    step, functional = p.first, pd.nn.functional
    split, perm, _ = step.pieces()
    layout = "NCHW" if step.planar else "NHWC"
    if p.prelu is None:
        bits = pd.from_dlpack(
            p.x.view(torch.float32 if p.x.element_size() == 4 else BITS[p.x.element_size()])
        )
        yield lambda: bits.reshape(split).transpose(perm).contiguous()
    if p.dtype not in (torch.float32, torch.float64):
        return  # its other CPU kernels take no more
    x, slope = pd.from_dlpack(p.x), pd.from_dlpack(p.slope)
    if p.prelu is not None and step.mode != "broadcast":
        mode = "all" if step.mode == "scalar" else step.mode
        yield lambda: pd._C_ops.prelu(
            x, slope.reshape([1, *slope.shape] if mode == "element" else [-1]), layout, mode
        )
    elif step.op.startswith("channel") and x.ndim == 4:
        yield lambda: functional.channel_shuffle(x, split[1 if step.planar else -2], layout)
    elif step.op.startswith("pixel") and x.ndim == 4 and step.options.get("order", "crd") == "crd":
        yield lambda: getattr(functional, step.op)(x, int(step.options["factor"]), layout)


def onnxruntime(p: Problem) -> Iterator[Contender]:
    import onnxruntime as ort
    from onnx import helper

    def bound(node: Any, inputs: list[Any], output: Any) -> Contender:
        arrays = dict(zip([*node.input, "y"], [*inputs, output], strict=True))
        values = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in arrays.items()
        ]
        graph = helper.make_graph([node], "case", values[:-1], values[-1:])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        options = ort.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session = ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        binding = session.io_binding()
        for name, a in arrays.items():
            (binding.bind_output if name == "y" else binding.bind_input)(
                name, "cpu", 0, a.dtype, a.shape, a.ctypes.data
            )
        return lambda: (session.run_with_iobinding(binding), p.out)[1]

    step = p.first
    if p.prelu is not None:
        if p.dtype in (torch.float16, torch.float32):
            yield bound(
                helper.make_node("PRelu", ["x", "slope"], ["y"]),
                [p.x.numpy(), p.slope.numpy()],
                p.out.numpy(),
            )
        return
    split, perm, _ = step.pieces()
    node = helper.make_node("Transpose", ["x"], ["y"], perm=perm)
    yield bound(node, [bits_of(p.x).reshape(split)], bits_of(p.out).reshape([split[axis] for axis in perm]))
    if step.op == "pixel_shuffle" and step.planar and p.dtype == torch.float32 and p.x.dim() == 4:
        node = helper.make_node(
            "DepthToSpace",
            ["x"],
            ["y"],
            blocksize=int(step.options["factor"]),
            mode=step.options.get("order", "crd").upper(),
        )
        yield bound(node, [p.x.numpy()], p.out.numpy())
