"""What the rewriter takes and leaves, and that the results are stock's."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_kit import Graph, chains_of, check, image, sandwich, stock, with_library
from random_graphs import check_random_graph

import riffle.onnx
from riffle.onnx import _gain, _models, _probe, _rewrite

BLOCK = _probe.block_size()
FROM, TO = f"from_blocks {BLOCK}", f"to_blocks {BLOCK}"
blocked = pytest.mark.skipif(BLOCK is None, reason="ONNX Runtime has no known blocked operators here")


@pytest.fixture
def takes_all(monkeypatch):
    monkeypatch.setattr(_gain, "why_not", lambda nodes, values: None)
    monkeypatch.setattr(_gain, "without_slow_reorders", lambda nodes, values, block: nodes)


def test_riffle_knows_the_blocks_of_an_engine_that_has_them():
    optimized = _models.Rewritten(sandwich(), None)._model
    assert _rewrite.has_blocked_nodes(optimized) == (BLOCK is not None)


@blocked
@pytest.mark.parametrize("channels", [16, 20, 28, 64])
def test_a_prelu_between_convolutions_stays_in_blocks(channels):
    assert check(sandwich(channels), image()) == [f"{FROM} {channels} | prelu | {TO}"]


@blocked
def test_padding_is_zero_whatever_the_memory_held():
    model, poison = sandwich(20), {"x": np.full((1, 3, 12, 20), np.inf, "f4")}
    assert check(model, poison, image(), poison, image()) == [f"{FROM} 20 | prelu | {TO}"]


@blocked
@pytest.mark.parametrize("mode", ["CRD", "DCR"])
@pytest.mark.parametrize("factor", [2, 3])
def test_a_shuffle_its_prelu_and_their_reorders_are_one_node(mode, factor):
    g, deep = Graph(), 16 * factor**2
    x = g("DepthToSpace", g.conv(g.input("x", ["n", 3, "h", "w"]), 3, deep), blocksize=factor, mode=mode)
    steps = check(g.model(g.conv(g.prelu(x, 16), 16, 4)), image(), image(3, 3, 7, 1), image())
    assert steps == [f"{FROM} {deep} | depth_to_space_{mode.lower()} {factor} | prelu | {TO}"]


@blocked
def test_a_channels_last_models_own_transpositions_join_the_chain():
    g = Graph()
    x = g("Transpose", g.conv(g.input("x", [1, 3, 12, 20]), 3, 32), perm=[0, 2, 3, 1])
    x = g("Transpose", g("PRelu", x, g.numbers(32)), perm=[0, 3, 1, 2])
    (steps,) = check(g.model(g.conv(x, 32, 16)), image())
    assert steps.startswith(FROM) and "prelu" in steps and steps.endswith(TO)


def test_reshapes_take_their_shapes_from_each_run():
    g = Graph()
    x = g("Reshape", g.input("x", ["n", 36, "h", "w"]), g.input("split", [6], "int64"))
    model = g.model(g("Reshape", g("Transpose", x, perm=[0, 1, 4, 2, 5, 3]), np.int64([0, 0, -1])))
    feeds = [
        image(2, 36, 5, 7) | {"split": np.int64(split)}
        for split in ([0, 9, 2, 2, 5, 7], [0, 4, 3, 3, -1, 7], [0, 9, 2, 2, 5, 7])
    ]
    assert check(model, *feeds) == ["reshape 0 | transpose 0 1 4 2 5 3 | reshape 0"]


def test_empty_tensors_pass(takes_all):
    g = Graph()
    x = g("Transpose", g("Reshape", g.input("x", ["n", 4]), np.int64([2, 0, 3]), allowzero=1))
    assert check(g.model(g("PRelu", x, g.numbers(2))), image(0, 4)) == ["reshape 1 | transpose | prelu"]


@pytest.mark.parametrize("reader", ["node", "output", "subgraph"])
def test_a_value_that_another_reads_is_kept(reader):
    g = Graph()
    wide = g("DepthToSpace", g.input("x", [1, 12, 20, 20]), blocksize=2)
    if reader == "subgraph":
        branches = {name: (b := Graph()).graph(b("Neg", wide)) for name in ("then_branch", "else_branch")}
        other = g("If", g.input("choice", [], "bool"), **branches)
    else:
        other = g("Neg", wide) if reader == "node" else wide
    feed = image(1, 12, 20, 20) | ({"choice": np.array(True)} if reader == "subgraph" else {})
    assert check(g.model(g.prelu(wide, 3), other), feed) == ["depth_to_space_dcr 2", "prelu"]


def test_subgraphs_are_rewritten():
    g, yes, no, body = Graph(), Graph(1), Graph(2), Graph(3)
    x = g.input("x", [1, 3, 32, 32])
    body.input("turn", [], "int64")
    again = body("Identity", body.input("go", [], "bool"))
    turned = body("Transpose", body.prelu(body.input("carried", [1, 3, 32, 32]), 3), perm=[0, 1, 3, 2])
    loop = body.graph(again, turned)
    loop.output[0].type.tensor_type.elem_type = onnx.TensorProto.BOOL
    y = g(
        "If",
        g.input("choice", [], "bool"),
        then_branch=yes.graph(yes.conv(yes.prelu(yes.conv(x, 3, 32), 32), 32, 3)),
        else_branch=no.graph(no("Loop", np.int64(3), np.array(True), x, body=loop)),
    )
    steps = check(g.model(y), *(image(1, 3, 32, 32) | {"choice": np.array(each)} for each in (True, False)))
    assert len(steps) == 2 and "prelu | transpose 0 1 3 2" in steps


def test_a_slope_may_be_an_input_or_overridden():
    g = Graph()
    x = g("PRelu", g.conv(g.input("x", [1, 3, 12, 20]), 3, 20), g.input("slope", [20, 1, 1]))
    g.constants.append(onnx.numpy_helper.from_array(g.numbers(20, 1, 1), "slope"))
    (steps,) = check(g.model(x), image(), image() | {"slope": g.numbers(20, 1, 1)})
    assert "prelu" in steps


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "float16", "int32", "float64", "int64"])
def test_each_type_moves(dtype):
    g = Graph(dtype=dtype)
    model = g.model(g("Transpose", g.input("x", [20, 30, 40])))
    assert len(check(model, image(20, 30, 40, dtype=dtype))) == 1


@pytest.mark.parametrize("opset", [13, 17])
def test_a_half_precision_network_agrees(opset):
    model = sandwich(dtype="float16")
    model.opset_import[0].version = opset
    assert check(model, image(dtype="float16")) == [f"{FROM} 32 | prelu | {TO}" if BLOCK else "prelu"]


def test_a_model_of_the_first_format_keeps_its_inputs():
    model = sandwich()
    model.ir_version, model.opset_import[0].version = 3, 8
    for each in model.graph.initializer:
        model.graph.input.append(helper.make_tensor_value_info(each.name, each.data_type, each.dims))
    assert len(check(model, image())) == 1


@pytest.mark.parametrize(
    ("operator", "shape", "dtype", "more", "why"),
    [
        ("PRelu", [4, 8], "float32", [np.ones(8, "f4")], "under 2048 elements"),
        ("PRelu", [4096, 1], "float32", [np.ones(8, "f4")], "slope may be larger"),
        ("Transpose", [64, 64], "object", {}, "its type is string"),
        ("Transpose", [64, 64], "float32", {}, "moves one axis"),
        ("Transpose", ["n", 2, 58, 784], "float32", {"perm": [0, 2, 1, 3]}, "long runs"),
        ("Transpose", ["n", 1, 9000], "float32", {"perm": [0, 2, 1]}, "is a copy"),
    ],
)
def test_a_node_that_would_not_win_is_left_with_its_reason(operator, shape, dtype, more, why):
    g = Graph(dtype=dtype)
    x = g.input("x", shape)
    model = g.model(g(operator, x, **more) if isinstance(more, dict) else g(operator, x, *more))
    (outcome,) = _rewrite.rewrite(model, BLOCK)
    assert why in outcome.why_left and chains_of(model) == []


@blocked
def test_a_padded_reorder_beside_a_shuffle_is_left_to_the_engine():
    g = Graph()
    model = g.model(g("DepthToSpace", g.conv(g.input("x", [1, 3, 12, 20]), 3, 27), blocksize=3))
    assert check(model, image()) == ["depth_to_space_dcr 3"]


@blocked
def test_reorders_of_an_unknown_kind_are_left_to_the_engine(monkeypatch, tmp_path):
    monkeypatch.setattr(_probe, "block_size", lambda: None)
    assert check(sandwich(), image()) == ["prelu"]
    with pytest.raises(RuntimeError, match="does not know the blocked operators"):
        _models.Rewritten(sandwich(), None).save(tmp_path / "out.onnx")
    assert list(tmp_path.iterdir()) == []


def test_an_unknown_attribute_keeps_a_node_the_engines():
    g = Graph()
    (outcome,) = _rewrite.rewrite(g.model(g("Transpose", g.input("x", [999, 999]), conjugate=1)), BLOCK)
    assert outcome.why_left == "Riffle does not know its attribute conjugate"


def test_onnxs_node_tests_pass(takes_all, onnx_cases):
    seen, through_engine = set(), 0
    for case in onnx_cases:
        operators = {node.op_type for node in case.model.graph.node}
        if len(operators) > 1 or not operators & {"Transpose", "DepthToSpace", "SpaceToDepth", "PRelu"}:
            continue
        seen |= operators
        model = onnx.load_from_string(case.model.SerializeToString())
        model.ir_version, model.opset_import[0].version = 8, 17  # the engine lags behind
        sessions = []
        if operators != {"SpaceToDepth"} or len(model.graph.node[0].attribute) == 1:  # 17 has no mode
            sessions.append(riffle.onnx.session(model))
            through_engine += 1
        _rewrite.rewrite(model, BLOCK)  # with no optimiser, which drops a transposition that moves nothing
        assert [node.domain for node in model.graph.node] == ["riffle"], case.name
        for session in [*sessions, with_library(model)]:
            for inputs, (expected,) in case.data_sets:
                feed = {info.name: array for info, array in zip(model.graph.input, inputs, strict=True)}
                np.testing.assert_array_equal(session.run(None, feed)[0], expected, case.name, strict=True)
    assert len(seen) == 4 and through_engine >= 12


@pytest.mark.parametrize(("by_gain", "dtype"), [(False, "float32"), (True, "float32"), (False, "float16")])
def test_random_graphs_agree_with_stock(request, by_gain, dtype):
    if not by_gain:
        request.getfixturevalue("takes_all")
    steps = [chain for seed in range(200) for chain in check_random_graph(seed, dtype)]
    kinds = {step.split()[0] for chain in steps for step in chain.split("|")}
    assert len(kinds - {"cast", "concat", "quantize", "dequantize"}) == (8 if BLOCK else 6)
    assert by_gain or {"cast", "concat", "quantize", "dequantize"} <= kinds


def chain(steps, *operands, shape=(1, 16, 2, 2), dtype="float32"):
    g = Graph()
    x = g.input("x", shape, dtype)
    model = g.model(g("Chain", x, *operands, domain="riffle", steps=steps, probe=""))
    return with_library(model).run(None, {"x": np.zeros(shape, dtype)})


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["rotate 1"], {}, 'steps has "rotate 1"'),
        (["transpose 0 x"], {}, 'steps has "transpose 0 x"'),
        (["transpose 99999999999999999999"], {}, "steps has"),
        (["prelu | prelu"], {}, 'steps has " prelu"'),
        (["to_blocks 16 | transpose"], {}, "steps has"),
        (["to_blocks 0"], {}, "steps has"),
        (["prelu"], {}, "has 1 inputs; expected 2"),
        (["prelu", np.ones(3, "f4")], {}, r"slope has shape \[3\], which does not broadcast"),
        (["prelu", np.ones(2, "f8")], {}, "slope has type f64"),
        (["transpose 0 0 1 2"], {}, "repeats the axis 0"),
        (["depth_to_space_crd 3"], {}, "16 channels are not divisible"),
        (["depth_to_space_crd 2"], {"shape": (4, 2, 2)}, "expected rank 4"),
        (["to_blocks 8"], {"shape": (4, 2, 2)}, "expected rank 4"),
        (["from_blocks 8 5"], {}, "expected 5 channels in blocks of 8"),
        (["from_blocks 16 12 | prelu | to_blocks 8", np.ones(1, "f4")], {}, "the block is 8"),
        (["reshape 0", np.int64([7])], {}, "does not fit the 64 elements"),
        (["reshape 0", np.int64([1, 1, 1, 64, 0])], {}, "copies axis 4"),
        (["reshape 0", np.int32([64])], {}, "expected a list of i64"),
        (["transpose"], {"dtype": "float64"}, "output has type f32"),
    ],
)
def test_a_wrong_node_gets_a_clear_error(arguments, options, message):
    with pytest.raises(Exception, match=f"Riffle: .*{message}"):
        chain(*arguments, **options)


def test_the_stored_spelling_of_the_steps_keeps_its_meaning():
    g, x = Graph(), np.arange(16, dtype="f4").reshape(1, 8, 1, 2) - 8
    steps = "from_blocks 4 8 | depth_to_space_crd 2 | prelu | transpose 0 1 3 2 | space_to_depth_dcr 2"
    steps += " | reshape 0 | to_blocks 4"
    inputs = g.input("x", x.shape), np.float32([2]), np.int64([0, 2, 8, 1])
    (y,) = with_library(g.model(g("Chain", *inputs, domain="riffle", steps=steps, probe=""))).run(
        None, {"x": x}
    )
    s = Graph()
    planar = s(
        "Reshape",
        s("Transpose", s("Reshape", s.input("x", x.shape), np.int64([2, 2, 4])), perm=[0, 2, 1]),
        np.int64(x.shape),
    )
    wide = s("PRelu", s("DepthToSpace", planar, blocksize=2, mode="CRD"), np.float32([2]))
    (expected,) = stock(s.model(s("SpaceToDepth", s("Transpose", wide, perm=[0, 1, 3, 2]), blocksize=2))).run(
        None, {"x": x}
    )
    assert y.shape == (1, 4, 8, 1)
    np.testing.assert_array_equal(y.reshape(8, 4).T, [*expected.reshape(2, 8), *np.zeros((2, 8))])


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("per_channel", [False, True])
def test_a_quantised_prelu_is_one_node(dtype, per_channel):
    g = Graph()
    scale = np.linspace(0.01, 0.1, 24, dtype="f4") if per_channel else np.float32(0.05)
    zero_point = np.arange(24, dtype=dtype) if per_channel else np.array(3, dtype)
    x = g("DequantizeLinear", g.input("x", ("n", 24, 30, 30), dtype), scale, zero_point)
    y = g("QuantizeLinear", g.prelu(x, 24), np.float32(0.07))
    feeds = (image(n, 24, 30, 30, dtype=dtype) for n in (1, 0, 3))
    (steps,) = check(g.model(y, dtype="uint8"), *feeds)
    assert steps.startswith("dequantize 1 1 1 | prelu | quantize 2 1 ")


@pytest.mark.parametrize(
    ("side", "to", "steps"),
    [
        (40, "float16", "depth_to_space_dcr 2 | cast 10"),
        (16, "float16", "depth_to_space_dcr 2"),
        (40, "int8", "depth_to_space_dcr 2"),
    ],
)
def test_a_cast_is_folded_if_it_is_large_and_gives_floats(side, to, steps):
    g = Graph()
    wide = g("DepthToSpace", g.input("x", (1, 12, side, side)), blocksize=2)
    y = g("Cast", wide, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(to)))
    assert check(g.model(y, dtype=to), image(1, 12, side, side)) == [steps]


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_concat_joins_the_shuffle_after_it(dtype):
    g = Graph(dtype=dtype)
    both = g("Concat", g.input("x", (2, 58, 14, 14)), g.input("other", (2, 58, 14, 14)), axis=1)
    pairs = g("Transpose", g("Reshape", both, [2, 2, 58, 14, 14]), perm=[0, 2, 1, 3, 4])
    feeds = ({"x": g.numbers(2, 58, 14, 14), "other": g.numbers(2, 58, 14, 14)} for _ in range(2))
    assert check(g.model(g("Reshape", pairs, [2, 116, 14, 14])), *feeds) == [
        "concat 1 2 | reshape 0 | transpose 0 2 1 3 4 | reshape 0"
    ]


def test_a_conversion_shares_its_node_with_the_engines_reorder():
    g = Graph()
    wide = g("DepthToSpace", g.conv(g.input("x", (1, 3, 40, 40)), 3, 44), blocksize=2)
    (steps,) = check(g.model(g("Cast", wide, to=10), dtype="float16"), image(1, 3, 40, 40))
    assert steps.endswith("depth_to_space_dcr 2 | cast 10")
