import pytest

from tests.cpu.support import need_gpu


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def on(request):
    """Each executor in turn."""
    if request.param == "gpu":
        need_gpu()
    return request.param
