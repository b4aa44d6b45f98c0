"""riffle.Chain, and riffle.torch.Chain."""

import subprocess
import sys

import einops
import numpy as np
import pytest
import torch
from kit import large, left_to_pytorch, random

import riffle
import riffle.torch as rt


def passes(chain):
    return chain.describe().count("kernel: ")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_a_chain_equals_pytorchs_steps(device, dtype):
    x = torch.randn(2, 12, 9, 20, dtype=dtype, device=device)
    slope = torch.randn(3, dtype=dtype, device=device)
    chain = riffle.Chain(x).pixel_shuffle(2).prelu(slope).transpose((0, 2, 3, 1)).reshape((2, -1))
    y = chain.run()
    assert y.device == x.device and y.shape == chain.shape
    assert torch.equal(y, torch.prelu(torch.pixel_shuffle(x, 2), slope).permute(0, 2, 3, 1).reshape(2, -1))
    assert chain.describe().startswith("kernel: cuda/") == (device == "cuda")


def test_a_chain_that_is_no_single_pass_says_where_it_is_cut():
    x = np.arange(6).reshape(2, 3)
    chain = riffle.Chain(x).transpose().reshape((2, 3)).transpose()
    assert np.array_equal(chain.run(), x.T.reshape(2, 3).T)
    assert chain.describe().startswith("passes: 2\npass 1\nkernel: ")
    assert "\npass 2, after step 2\nkernel: " in chain.describe()


def test_each_prelu_takes_its_own_slope(device):
    x, first, second = (torch.randn(shape, device=device) for shape in ((3, 4), (4,), (3,)))
    chain = riffle.Chain(x).prelu(first).transpose().prelu(second).prelu(0.5)
    assert passes(chain) == 3
    assert torch.equal(chain.run(), x.prelu(first).T.prelu(second).prelu(x.new_full((1,), 0.5)))


def test_a_pass_does_not_end_between_steps_that_undo_each_other():
    x = np.arange(-3.0, 3).reshape(2, 3)
    # The first pass could take step 2, but the rest is then no single pass. With step 2 it is: 4 undoes it.
    chain = riffle.Chain(x)
    chain.prelu(0.5).transpose().prelu(0.5).transpose().reshape((3, 2)).transpose()
    assert passes(chain) == 2
    assert np.array_equal(chain.run(), np.where(x > 0, x, x / 4).reshape(3, 2).T)


@pytest.mark.parametrize("dtype", ["u2", "S3"])
def test_random_chains_of_many_passes_equal_numpys_steps(dtype):
    rng = np.random.default_rng(0)
    counts = set()
    for _ in range(100):
        x = expected = random((6, 10, 7), dtype)[:, :: rng.choice([1, -1]), 1:]
        chain = riffle.Chain(x)
        for _ in range(rng.integers(0, 5)):
            shape, perm = (
                rng.permutation([(4, 9, 10), (8, 5, 9), (2, 15, 12)][rng.integers(3)]),
                rng.permutation(3),
            )
            chain.reshape(shape).transpose(perm)
            expected = expected.reshape(shape).transpose(perm)
        out = np.empty(expected.shape, dtype, "F")
        assert chain.run().tobytes() == chain.run(out).tobytes() == expected.tobytes()
        counts.add(passes(chain))
    assert counts >= {1, 2, 3, 4}


def test_a_chain_of_several_passes_checks_out_before_it_writes():
    out = np.zeros((2, 3))
    with pytest.raises(ValueError, match=r"the output has shape \[2, 3\]; expected \[3, 2\]"):
        riffle.Chain(np.ones((2, 3))).transpose().reshape((2, 3)).transpose().run(out)
    assert not out.any()


@pytest.mark.parametrize("make", [riffle.Chain, rt.Chain])
def test_a_chain_runs_again_on_other_arrays(make):
    x, slope, perm = torch.randn(2, 3), torch.randn(3), [1, 0]
    chain = make(x).prelu(slope).transpose(perm)
    perm.reverse()
    other, other_slope, out = torch.randn(3, 2).T, torch.randn(3), torch.empty(3, 2)
    assert torch.equal(chain(other), other.prelu(slope).T)
    assert chain(other, other_slope, out=out) is out and torch.equal(out, other.prelu(other_slope).T)
    assert np.array_equal(chain(other.double().numpy(), np.ones(3)), other.T)
    assert torch.equal(chain.run(), x.prelu(slope).T)
    with pytest.raises(ValueError, match=r"x has shape \(3, 3\); expected the chain's, \(2, 3\)"):
        chain(torch.ones(3, 3))
    with pytest.raises(TypeError, match="got 2 slopes"):
        chain(x, slope, slope)


@pytest.mark.parametrize("make", [riffle.Chain, rt.Chain])
def test_a_wrong_step_raises_at_once_and_is_not_added(make):
    chain = make(torch.ones(1, 6, 2, 2)).reshape((1, 6, 4, 1))
    with pytest.raises(ValueError, match=r"step 2 \(pixel_shuffle\): 6 channels"):
        chain.pixel_shuffle(2)
    assert chain.run().shape == chain.shape == (1, 6, 4, 1)


@pytest.mark.parametrize("make", [riffle.Chain, rt.Chain])
def test_einops_patterns_become_steps(make):
    x = torch.randn(2, 3, 8, 12)
    pattern = "b c (h i) (w j) -> b (h w) (i j c)"
    expected = einops.rearrange(x.prelu(torch.tensor(0.5)), pattern, i=4, j=4)
    chain = make(x).prelu(0.5)
    longer = einops.rearrange(chain, pattern, i=4, j=4)
    assert type(longer) is make and passes(longer) == 1 and torch.equal(longer.run(), expected)
    assert einops.parse_shape(chain, "b _ h _") == {"b": 2, "h": 8}
    assert chain.rearrange(pattern, i=4, j=4) is chain and torch.equal(chain.run(), expected)
    with pytest.raises(einops.EinopsError):
        chain.rearrange("a b -> b a")
    with pytest.raises(TypeError, match="rearrange alone"):
        einops.reduce(chain, "a b c -> a b", "sum")
    with pytest.raises(TypeError, match="rearrange alone"):
        einops.repeat(chain, "a b c -> a b c 2")


def test_rearrange_imports_einops_itself():
    code = "import numpy, riffle; print(riffle.Chain(numpy.ones((2, 3))).rearrange('a b -> b a').shape)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "(3, 2)\n"


def ours(x, slope):
    chain = rt.Chain(x).pixel_shuffle(2).prelu(slope).transpose((0, 2, 3, 1)).reshape((x.shape[0], -1, 6))
    return chain.channel_shuffle(2, layout="nhwc").run()


def theirs(x, slope):
    y = torch.pixel_shuffle(x, 2).prelu(slope).permute(0, 2, 3, 1).reshape(x.shape[0], -1, 2, 3)
    return y.transpose(2, 3).flatten(2)


def test_a_torch_chain_has_gradients_from_riffles_kernels(device):
    inputs = large(device, 12, 9, 20, dtype=torch.float64), torch.randn(3, dtype=torch.float64, device=device)
    inputs = [tensor.requires_grad_() for tensor in inputs]
    dy = torch.randn_like(theirs(*inputs))

    def step(function):
        y = function(*inputs)
        return y, torch.autograd.grad(y, inputs, dy)

    assert not left_to_pytorch(lambda: step(ours))
    torch.testing.assert_close(step(ours), step(theirs))


def test_a_torch_chain_has_every_derivative_and_compiles():
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((2, 12, 1, 2), (3,))]
    assert torch.autograd.gradcheck(ours, inputs, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(ours, inputs)
    assert torch.equal(torch.compile(ours, fullgraph=True, backend="aot_eager")(*inputs), theirs(*inputs))


def random_slice(rng, extent):
    def bound():
        return None if rng.integers(3) == 0 else int(rng.integers(-extent - 2, extent + 3))

    return slice(bound(), bound(), [None, 1, 1, 2, 3, -1, -2, 6][rng.integers(8)])


def add_random_steps(rng, chain, array):
    """Gives NumPy's result of the same steps."""
    for _ in range(rng.integers(1, 5)):
        axis, kind = int(rng.integers(-array.ndim, array.ndim)), rng.integers(4)
        if kind == 0:
            chain.flip(axis)
            array = np.flip(array, axis)
        elif kind == 1:  # so that an axis has several loops
            chain.transpose().reshape(array.shape)
            array = array.T.reshape(array.shape)
        else:
            part = random_slice(rng, array.shape[axis])
            chain.slice(axis, part.start, part.stop, part.step)
            array = array[(slice(None),) * (axis % array.ndim) + (part,)]
    return array


@pytest.mark.parametrize("dtype", ["u2", "c8", "c16", "S3"])
def test_flips_and_slices_equal_numpys(dtype):
    rng = np.random.default_rng(1)
    counts, sizes = set(), set()
    for _ in range(600):
        x = random((4, 12, 24), dtype)[:, :: rng.choice([1, -1])]
        chain = riffle.Chain(x)
        expected = add_random_steps(rng, chain, x)
        y = chain.run()
        assert y.shape == expected.shape and y.tobytes() == expected.tobytes(), chain.describe()
        counts.add(passes(chain))
        sizes.add(y.size)
    assert {1, 2} <= counts and 0 in sizes


@pytest.mark.parametrize("shape", [(4, 6, 12), (16, 96, 120)])
def test_flips_and_slices_have_gradients_and_memory_of_their_own(device, shape):
    rng = np.random.default_rng(2)
    x = torch.randn(shape, device=device, requires_grad=True)
    for _ in range(40):
        chain = rt.Chain(x)
        places = torch.from_numpy(add_random_steps(rng, chain, np.arange(x.numel()).reshape(shape)).copy())
        y, expected = chain.run(), x.flatten()[places.to(device)]
        assert chain.shape == y.shape and y.is_contiguous() and torch.equal(y, expected)
        assert y.untyped_storage().data_ptr() != x.untyped_storage().data_ptr()
        dy = torch.randn_like(y)
        assert torch.equal(*(torch.autograd.grad(each, x, dy)[0] for each in (y, expected)))


def test_flips_and_slices_compile_for_any_extent():
    @torch.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    def crop(x):
        return rt.Chain(x).slice(0, 1, -1).flip(-1).slice(1, None, 2, -3).run()

    for shape in (5, 11), (9, 20):
        x = torch.randn(shape)
        assert np.array_equal(crop(x).numpy(), x.numpy()[1:-1, ::-1][:, :2:-3])


def test_a_wrong_flip_or_slice_names_its_argument_and_leaves_the_chain():
    chain = riffle.Chain(np.zeros((2, 3)))
    with pytest.raises(ValueError, match="flip: axis is 2, which is out of range for rank 2"):
        chain.flip(2)
    with pytest.raises(ValueError, match="slice: step is 0"):
        chain.slice(0, None, None, 0)
    with pytest.raises(TypeError, match=r"slice: stop has the value 1\.5; expected an integer"):
        chain.slice(0, 0, 1.5)
    assert chain.run().shape == (2, 3)
