import pytest

from roi_viz.ops import reductions


@pytest.fixture(params=["direct", "batch"])
def kernel(request, monkeypatch):
    """Force one family of kernels, so that small cases exercise both."""
    is_direct = request.param == "direct"
    monkeypatch.setattr(reductions, "_is_direct_faster", lambda shape, plan: is_direct)
    if not is_direct:
        monkeypatch.setattr(reductions, "NUMPY_ONLY_COUNT", -1)
        monkeypatch.setattr(reductions, "ALWAYS_DIRECT_CHANNEL_COUNT", -1)
