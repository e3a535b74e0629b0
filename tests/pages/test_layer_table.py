import pytest

from roi_viz.errors import InputError
from roi_viz.models.custom import parse_layer_table
from roi_viz.pages.layer_table import LAYERS, edit_layer_table
from roi_viz.pages.state import AppState


def edit_table(table, key, text=""):
    return edit_layer_table(AppState({LAYERS: table}), key, text)["layers"]


def test_same_padding_oblong_kernels_and_large_dilation():
    table = "a:conv:3"
    for key, text in {"0,kernel": "1 × 7", "0,padding": "Same", "0,dilation": "64"}.items():
        table = edit_table(table, key, text)
    backbone = parse_layer_table(table)
    assert backbone.output_size(50, 60) == (50, 60)
    assert [axis.size for axis in backbone.axis_fields] == [1, 6 * 64 + 1]


@pytest.mark.parametrize("table", ["", "conv2:conv:3", "conv3:conv:3,conv4.1:pool:2"])
def test_add_row_picks_an_unused_name(table):
    *names, added = (layer.name for layer in parse_layer_table(edit_table(table, "add")).layers)
    assert names and not any(name.partition(".")[0] == added for name in names)


def test_start_from_replaces_any_table_and_the_layer():
    changes = edit_layer_table(AppState({LAYERS: "huge:conv:31:1:0:64"}), "start", "zf")
    assert (parse_layer_table(changes["layers"]).receptive_field, changes["layer"]) == (139, "")


def test_remove_deletes_one_row():
    assert [
        layer.name for layer in parse_layer_table(edit_table("a:conv:3,b:pool:2,c:conv:3", "remove", "1")).layers
    ] == ["a", "c"]


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("0,stride", "0"),
        ("0,dilation", "65"),
        ("0,name", "b:conv:3,c"),
        ("0,name", " "),
        ("1,kernel", "3"),
        ("0,color", "3"),
        ("remove", "0"),
        ("start", "lenet"),
    ],
)
def test_an_invalid_edit_is_rejected(key, text):
    with pytest.raises(InputError):
        edit_table("a:conv:3", key, text)
