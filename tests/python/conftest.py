import warnings

import pytest

import riffle


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not (torch.cuda.is_available() and "cuda" in riffle.backends()):
        pytest.skip("no CUDA device")
    torch.manual_seed(0)
    return request.param


@pytest.fixture(scope="session")
def onnx_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)
