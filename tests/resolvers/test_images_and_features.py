import gc
import io
import tracemalloc
from dataclasses import dataclass, field

import numpy as np
import pytest
from PIL import Image

import roi_viz as rv
from roi_viz.io.samples import load_sample
from roi_viz.models.checkpoints import download_with_progress_bar
from roi_viz.models.runtime import ModelRuntime
from roi_viz.ops.methods import get_method
from roi_viz.pages.inputs import FeaturesRequest, ImageRequest, Inputs, PredictionRequest, UploadInfo
from roi_viz.pages.sources import list_image_notes
from roi_viz.resolvers.base import UploadedData, compute_input, estimate_peak_bytes
from roi_viz.resolvers.features import inspect_features_upload
from roi_viz.resolvers.images import inspect_image_upload
from tests.export.exporting import ENVIRONMENT
from tests.io.test_intensity import REPORTS

COFFEE = ImageRequest("coffee", (400, 600))
BOX = (177, 15, 398, 207)


@dataclass
class Context:
    uploads: dict = field(default_factory=dict)
    runtime: ModelRuntime = field(default_factory=lambda: ModelRuntime(1, download_with_progress_bar))

    def resolve_input(self, request):
        return compute_input(request, self)

    def get_upload(self, upload_id):
        return [self.uploads[upload_id]]

    def report_progress(self, fraction):
        pass


def create_image_upload(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "BMP")
    return UploadedData("photo.bmp", file.getvalue())


def create_features_upload(array):
    file = io.BytesIO()
    np.save(file, array)
    return UploadedData("map.npy", file.getvalue())


def test_an_uploaded_image_gives_the_features_of_explain():
    upload = create_image_upload(load_sample("cat").pixels)
    assert inspect_image_upload([upload]) == UploadInfo("image", "photo.bmp", (300, 451))
    request = FeaturesRequest(ImageRequest("upload/a", (300, 451)), "custom", layers="a:conv:3:8:same", resize="none")
    features = compute_input(request, Context({"a": upload}))
    expected = rv.explain(upload.data, BOX, [{"name": "a", "kernel": 3, "stride": 8, "padding": "same"}], resize="none")
    assert (features.image.key, features.backbone.key) == ("upload/a", expected.backbone.key)
    np.testing.assert_array_equal(features.feature_map.values, expected.features)


def test_a_stretched_image_is_resized_as_a_whole():
    features = compute_input(FeaturesRequest(ImageRequest("cat", (90, 60)), "zf", resize="none"), Context())
    expected = Image.fromarray(load_sample("cat").pixels[:, :, 0]).resize((60, 90), Image.Resampling.BILINEAR)
    red = features.image.resize_pixels(features.resizing)[0]
    assert np.corrcoef(red.ravel(), np.ravel(expected))[0, 1] > 0.9


def test_bad_uploads_are_refused_by_name():
    text = UploadedData("notes.txt", b"some text")
    for inspect_upload in (inspect_image_upload, inspect_features_upload):
        with pytest.raises(rv.InputError, match=r"notes\.txt is not"):
            inspect_upload([text])
        with pytest.raises(rv.InputError, match="one file, not 2"):
            inspect_upload([text, text])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64])
def test_own_features_stay_within_their_estimate_and_do_not_leak(dtype):
    context = Context({"a": create_features_upload(np.ones((256, 50, 75), dtype))})
    request = FeaturesRequest(COFFEE, "vgg16", source="own", features_id="a", stride=8)
    assert compute_input(request, context).resizing.size == (400, 600)
    gc.disable()  # a reference cycle would hold the array until some later collection
    tracemalloc.start()
    try:
        for _ in range(3):
            compute_input(request, context)
        retained_bytes, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert retained_bytes < 500_000
    assert peak_bytes <= estimate_peak_bytes(request, context)


def test_untrained_features_are_not_classified():
    request = PredictionRequest(FeaturesRequest(COFFEE, "resnet18"), BOX, get_method("roi_pool"), (7, 7))
    with pytest.raises(rv.InputError, match="Only trained"):
        compute_input(request, Context())


@pytest.mark.weights
def test_a_prediction_equals_that_of_explain():
    features, context = FeaturesRequest(COFFEE, "resnet18", source="trained"), Context()
    request = PredictionRequest(features, BOX, get_method("roi_align", aligned=True), (5, 9))
    first_estimate = estimate_peak_bytes(request, context)
    result = rv.explain(
        load_sample("coffee"), BOX, "resnet18", None, "trained", None, "roi_align", (5, 9), aligned=True
    )
    assert [(score.label, pytest.approx(score.probability, abs=1e-5)) for score in compute_input(request, context)] == [
        (score.label, score.probability) for score in result.predict_classes()
    ]
    assert estimate_peak_bytes(request, context) < first_estimate


def test_the_scaling_of_an_uploaded_image_is_reported():
    request = FeaturesRequest(ImageRequest("upload/a", (32, 32)), "vgg16", resize="none")
    features = compute_input(request, Context({"a": UploadedData("ct.tif", (REPORTS / "ct.tif").read_bytes())}))
    assert list_image_notes(Inputs(ENVIRONMENT, {request: features})) == [
        "The image is scaled to the range of its values: -1000 is black and 2000 is white."
    ]
