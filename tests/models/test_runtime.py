import threading
from concurrent.futures import ThreadPoolExecutor
from typing import override

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.io.images import load_source_image
from roi_viz.models import network, runtime
from roi_viz.models.catalog import ARCHITECTURES
from roi_viz.models.preprocessing import compute_resizing
from roi_viz.models.runtime import ModelRuntime
from roi_viz.progress import CancellationToken, JobCancelledError, ignore_progress, use_token

IMAGE = load_source_image(np.random.default_rng(0).integers(256, size=(1111, 50, 3), dtype=np.uint8))
RESIZING = compute_resizing(IMAGE.size, "none")


def compute_filter_features(name, progress=ignore_progress, model_runtime=None):
    return (model_runtime or ModelRuntime(1)).compute_features(IMAGE, RESIZING, rv.backbone(name), False, progress)


CUSTOM_TABLES = [
    [{"kernel": 4, "stride": 3, "padding": "same"}, {"kernel": (5, 1), "dilation": 3, "padding": (12, 0)}],
    [{"kind": "pool", "kernel": 2, "stride": 3, "rounding": "ceil"}, {"kernel": 1, "padding": 60}],
]


@pytest.mark.parametrize("name", [*ARCHITECTURES, *CUSTOM_TABLES])
def test_segments_and_bands_give_the_values_of_one_run(name, monkeypatch):
    monkeypatch.setattr(network, "BAND_BYTES", 10_000)
    monkeypatch.setattr(network, "MAX_BAND_OVERLAP", 1)
    fractions = []
    banded = compute_filter_features(name, fractions.append).values
    assert len(fractions) > 20 and fractions == sorted(fractions) and fractions[-1] == pytest.approx(1)
    monkeypatch.setattr(network, "BAND_BYTES", 10**9)
    monkeypatch.setattr(network, "split_into_segments", lambda layers: [layers])
    np.testing.assert_allclose(banded, compute_filter_features(name).values, atol=1e-5)


def test_cancelling_stops_the_run():
    token, fractions = CancellationToken(), []

    def cancel_job(fraction):
        fractions.append(fraction)
        token.cancel()

    with use_token(token), pytest.raises(JobCancelledError):
        compute_filter_features("vgg16", cancel_job)
    assert max(fractions) < 1


def test_cancelling_interrupts_onnx_runtime():
    class EagerCallbacks(list):
        @override
        def append(self, callback):
            super().append(callback)
            callback()

    token = CancellationToken()
    token.callbacks = EagerCallbacks()
    with use_token(token), pytest.raises(rv.InputError, match="terminate"):
        compute_filter_features("vgg16")


def test_threads_share_one_network(monkeypatch):
    model_runtime, barrier, networks = ModelRuntime(1), threading.Barrier(4), []

    def create_network(*arguments):
        networks.append(network.Network(*arguments))
        return networks[-1]

    def run_backbone(_):
        barrier.wait()
        return compute_filter_features("resnet18", model_runtime=model_runtime)

    monkeypatch.setattr(runtime, "Network", create_network)
    with ThreadPoolExecutor(4) as executor:
        first, *others = executor.map(run_backbone, range(4))
    assert all(np.array_equal(first.values, other.values) for other in others)
    assert [model_runtime.nbytes] == [loaded.nbytes for loaded in networks]


def test_the_loaded_networks_are_bounded(monkeypatch):
    monkeypatch.setattr(runtime, "NETWORK_CACHE_BYTES", 16 * 2**20)
    model_runtime = ModelRuntime(1)
    for name in ARCHITECTURES:
        compute_filter_features(name, model_runtime=model_runtime)
        assert 0 < model_runtime.nbytes <= 16 * 2**20
