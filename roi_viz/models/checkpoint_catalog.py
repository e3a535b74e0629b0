"""The trained weights that can be downloaded."""

from dataclasses import dataclass

from roi_viz.errors import InputError
from roi_viz.i18n import gettext
from roi_viz.models.geometry import Backbone


@dataclass(frozen=True)
class Checkpoint:
    """The first `byte_count` bytes of `model.safetensors` in a Hugging Face repository."""

    repository: str
    revision: str
    byte_count: int
    sha256: str
    is_partial: bool = False  # the file is longer than `byte_count`


CHECKPOINTS = {
    # VGG16's convolutions come first in its file; the other 471 MiB are its classifier.
    "vgg16": Checkpoint(
        "timm/vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        58_861_562,
        "d7d175e1efcf3c245e9f8f2dd2643071784a0867e18e7ace320ddc2836fae3ff",
        is_partial=True,
    ),
    "resnet18": Checkpoint(
        "timm/resnet18.tv_in1k",
        "bbd144b3e5565108aad885f145491d11bc6ce807",
        46_807_446,
        "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    ),
    "resnet50": Checkpoint(
        "timm/resnet50.tv_in1k",
        "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
        102_469_840,
        "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
    ),
    "mobilenet_v2": Checkpoint(
        "timm/mobilenetv2_100.ra_in1k",
        "5afa12513b048c79b9147a5d210e9bdc50035481",
        14_184_144,
        "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
    ),
    "vgg16_head": Checkpoint(
        "timm/vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        553_432_986,
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
}
TRAINED_BACKBONES = ("vgg16", "resnet18", "resnet50", "mobilenet_v2")


def get_head_checkpoint(backbone_name: str) -> str | None:
    """Return the key in `CHECKPOINTS` of the backbone's classifier, or None if it has no trained weights."""
    if backbone_name not in TRAINED_BACKBONES:
        return None
    return "vgg16_head" if backbone_name == "vgg16" else backbone_name


def check_has_weights(backbone: Backbone) -> None:
    """Raise an `InputError` unless `backbone.name` is one of `TRAINED_BACKBONES`."""
    if backbone.name not in TRAINED_BACKBONES:
        raise InputError(
            "{backbone} has no trained weights. Use the built-in filters, or one of: {choices}.",
            backbone=gettext(backbone.title),
            choices=", ".join(TRAINED_BACKBONES),
        )
