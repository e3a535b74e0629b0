import numpy as np
import pytest

import roi_viz as rv
from roi_viz.models.catalog import ARCHITECTURES
from roi_viz.models.custom import list_layer_rows
from tests.conftest import load_reference


@pytest.mark.parametrize("case", load_reference("backbones"), ids=lambda case: f"{case['backbone']} {case['layer']}")
def test_geometry_equals_pytorch(case):
    backbone = rv.backbone(case["backbone"], case["layer"])
    assert (backbone.stride, backbone.receptive_field, backbone.centre_of_cell_0) == (
        case["stride"],
        case["receptive_field"],
        case["centre_of_cell_0"],
    )
    input_sizes = [tuple(map(int, size.split("x"))) for size in case["output_size"]]
    assert [list(backbone.output_size(*size)) for size in input_sizes] == list(case["output_size"].values())
    assert backbone.compute_map_sizes(np.array(input_sizes)).tolist() == list(case["output_size"].values())
    features = rv.explain(np.zeros((333, 517), np.uint8), (0, 0, 9, 9), backbone, resize="none").features
    assert list(features.shape[1:]) == case["output_size"]["333x517"]
    chain = rv.backbone(list_layer_rows(backbone))
    assert (chain.axis_fields, chain.output_size(333, 517)) == (backbone.axis_fields, backbone.output_size(333, 517))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_map_sizes_are_zero_exactly_where_the_input_is_refused(name):
    backbone = rv.backbone(name)
    for side, map_size in enumerate(backbone.compute_map_sizes(np.arange(1, 70).repeat(2).reshape(-1, 2)), start=1):
        if map_size.all():
            assert backbone.output_size(side, side) == tuple(map_size)
        else:
            with pytest.raises(rv.InputError, match="leaves no cells"):
                backbone.output_size(side, side)


def test_the_field_offset_is_measured_from_the_center_of_the_cell():
    assert (rv.backbone("vgg16").field_offset, rv.backbone("resnet18").field_offset) == (0, -7.5)
