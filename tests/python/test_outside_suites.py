"""Other projects' own tests and operators, taken from their packages."""

import numpy as np
import pytest
import torch
from kit import run_example

import riffle


def test_onnx_node_tests(device, onnx_cases):
    from onnx import helper

    seen = set()
    for case in onnx_cases:
        node, *more = case.model.graph.node
        if more or node.op_type not in ("Transpose", "DepthToSpace", "SpaceToDepth", "PRelu"):
            continue
        seen.add(node.op_type)
        given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        for inputs, (expected,) in case.data_sets:
            x, *rest = (torch.tensor(array, device=device) for array in inputs)
            if node.op_type == "Transpose":
                y = riffle.transpose(x, given.get("perm"))
            elif node.op_type == "PRelu":
                y = riffle.prelu(x, *rest, mode="broadcast")
            else:
                move = riffle.pixel_shuffle if node.op_type == "DepthToSpace" else riffle.pixel_unshuffle
                y = move(x, given["blocksize"], order=given.get("mode", b"dcr").decode())
            np.testing.assert_array_equal(y.cpu().numpy(), expected, case.name, strict=True)
    assert len(seen) == 4


CONVERTED = (
    "uint8",
    "int8",
    "uint16",
    "int16",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "bfloat16",
    "float32",
)


def onnx_node_as_chain(operator, given, inputs, result):
    """None for a type or a form that Riffle lacks."""
    x, *rest = inputs
    if operator == "Concat":
        return riffle.Chain.concat(inputs, given["axis"])
    chain = riffle.Chain(x)
    if operator == "Slice":
        starts, stops, axes, steps = (*rest, None, None)[:4]
        axes, steps = (
            range(len(starts)) if axes is None else axes,
            [1] * len(starts) if steps is None else steps,
        )
        for bounds in zip(axes, starts, stops, steps, strict=True):
            chain.slice(*bounds)
        return chain
    if operator == "Pad":
        pads, value, axes = (*rest, None, None)[:3]
        if given.get("mode", b"constant") != b"constant" or pads.min() < 0:
            return None
        for sides in zip(range(x.ndim) if axes is None else axes, *pads.reshape(2, -1), strict=True):
            chain.pad(*sides, 0 if value is None else value.item())
        return chain
    if x.dtype.name not in CONVERTED or result.dtype.name not in CONVERTED or given.get("block_size"):
        return None
    if operator == "Cast":
        return chain.cast(result.dtype, saturate=given.get("saturate", 1))
    parameters = (array.astype(np.float32).ravel().tolist() for array in rest)
    step = chain.quantize if operator == "QuantizeLinear" else chain.dequantize
    return step(result.dtype, *parameters, axis=given.get("axis", 1))


@pytest.mark.parametrize("operator", ["Cast", "QuantizeLinear", "DequantizeLinear", "Pad", "Slice", "Concat"])
def test_onnx_node_tests_of_conversions_and_geometry(onnx_cases, operator):
    import onnx

    if onnx.__version__ < "1.19":
        pytest.skip("this release of ONNX spells fp8 and bfloat16 as other types")
    passed = 0
    for case in onnx_cases:
        node, *more = case.model.graph.node
        if more or node.op_type != operator:
            continue
        given = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
        for inputs, outputs in case.data_sets:
            *arrays, expected = (
                onnx.numpy_helper.to_array(value)
                if isinstance(value, onnx.TensorProto)
                else np.asarray(value)
                for value in (*inputs, *outputs)
            )
            if (chain := onnx_node_as_chain(operator, given, arrays, expected)) is None:
                continue
            y = chain.run()
            assert y.dtype == expected.dtype, case.name
            np.testing.assert_array_equal(y.astype(float), expected.astype(float), case.name, strict=True)
            passed += 1
    assert passed >= 3


OPINFOS = {
    "permute": lambda x, dims: riffle.transpose(x, dims),
    "nn.functional.channel_shuffle": lambda x, groups: riffle.channel_shuffle(x, groups),
    "nn.functional.pixel_shuffle": lambda x, upscale_factor: riffle.pixel_shuffle(x, upscale_factor),
    "nn.functional.pixel_unshuffle": lambda x, downscale_factor: riffle.pixel_unshuffle(x, downscale_factor),
    "nn.functional.prelu": lambda x, weight: riffle.prelu(x, weight),
}


@pytest.mark.parametrize("name", OPINFOS)
def test_pytorch_opinfo_samples(device, name):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    info = next(info for info in op_db if info.name == name)
    samples = [
        sample for dtype in info.supported_dtypes(device) for sample in info.reference_inputs(device, dtype)
    ]
    assert samples
    for sample in samples:
        arguments = (sample.input, *sample.args)
        torch.testing.assert_close(
            OPINFOS[name](*arguments, **sample.kwargs),
            info(*arguments, **sample.kwargs),
            rtol=0,
            atol=0,
            equal_nan=True,
        )


def paddle_both_ways(function, *inputs):
    """The result, a random gradient of it, and the inputs' gradients."""
    paddle = pytest.importorskip("paddle")
    leaves = [tensor.detach() for tensor in inputs]
    for leaf in leaves:
        leaf.stop_gradient = False
    y = function(*leaves)
    dy = paddle.randn(y.shape, y.dtype)
    return y.numpy(), dy, [gradient.numpy() for gradient in paddle.grad(y, leaves, dy)]


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize(
    ("name", "inverse", "count"),
    [
        ("channel_shuffle", "channel_unshuffle", 3),
        ("pixel_shuffle", "pixel_unshuffle", 2),
        ("pixel_unshuffle", "pixel_shuffle", 2),
    ],
)
def test_paddles_shuffles_and_their_gradients(name, inverse, count, layout):
    paddle = pytest.importorskip("paddle")
    x = paddle.randn([2, 12, 6, 24])
    y, dy, (dx,) = paddle_both_ways(
        lambda x: getattr(paddle.nn.functional, name)(x, count, layout.upper()), x
    )
    ours = getattr(riffle, name)(x, count, layout=layout)
    assert isinstance(ours, paddle.Tensor)
    np.testing.assert_array_equal(ours.numpy(), y, strict=True)
    np.testing.assert_array_equal(getattr(riffle, inverse)(dy, count, layout=layout).numpy(), dx, strict=True)


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "int32"])
def test_paddles_transpose(dtype):
    paddle = pytest.importorskip("paddle")
    x = (paddle.randn([3, 4, 5]) * 100).astype(dtype)[:, 1:]
    np.testing.assert_array_equal(
        riffle.transpose(x, (2, 0, 1)).numpy(), x.transpose([2, 0, 1]).numpy(), strict=True
    )


@pytest.mark.parametrize(
    ("mode", "layout", "shape"),
    [
        ("all", "nchw", [1]),
        ("channel", "nchw", [5]),
        ("channel", "nhwc", [7]),
        ("element", "nchw", [1, 5, 6, 7]),
    ],
)
def test_paddles_prelu_and_its_gradients(mode, layout, shape):
    paddle = pytest.importorskip("paddle")
    x, slope = paddle.randn([4, 5, 6, 7]), paddle.randn(shape)
    y, dy, (dx, dslope) = paddle_both_ways(
        lambda x, slope: paddle._C_ops.prelu(x, slope, layout.upper(), mode), x, slope
    )
    np.testing.assert_array_equal(riffle.prelu(x, slope, mode=mode, layout=layout).numpy(), y, strict=True)
    ours = riffle.prelu_backward(x, slope, dy, mode=mode, layout=layout)
    np.testing.assert_array_equal(ours[0].numpy(), dx, strict=True)
    np.testing.assert_allclose(ours[1].numpy(), dslope, rtol=1e-4, atol=1e-4, strict=True)


def test_activations_of_pretrained_networks():
    pytest.importorskip("paddle")
    assert run_example("pretrained").count("equals PyTorch and Paddle") == 12
