"""The controls that several pages share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

from roi_viz import limits
from roi_viz.analysis.audit.settings import describe_input_size, format_input_size
from roi_viz.arrays import Size
from roi_viz.i18n import gettext, mark_message
from roi_viz.models.catalog import ARCHITECTURES
from roi_viz.models.checkpoint_catalog import CHECKPOINTS
from roi_viz.models.custom import format_layer_table
from roi_viz.ops.methods import METHODS
from roi_viz.pages import settings, sources
from roi_viz.pages.image_choice import get_image_changes
from roi_viz.pages.inputs import Environment, Inputs
from roi_viz.pages.layer_table import LAYERS, build_layer_editor
from roi_viz.pages.state import AppState, Parameter
from roi_viz.scene.blocks import Block, Group, Menu, Paragraph, ProgressBar, Text, create_toolbar
from roi_viz.scene.controls import Button, Field, Option, Select, Upload, UploadedFile
from roi_viz.scene.formatting import format_coordinate, format_size

ALL_CONTROLS = ("image", "backbone", "method", "grid")
COMMON_GRIDS = ((1, 1), (2, 2), (3, 3), (4, 4), (6, 6), (7, 7), (14, 14))
_RESIZE_LABELS = {
    "": mark_message("Automatic"),
    "faster_rcnn": mark_message("Faster R-CNN: 600, at most 1000"),
    "torchvision": mark_message("torchvision: 800, at most 1333"),
    "detectron2": mark_message("detectron2: 800, at most 1333"),
    "none": mark_message("None"),
}
_MODE_LABELS = {
    "avg": mark_message("Mean of the samples"),
    "max": mark_message("Maximum of the samples"),
    "onnx_max": mark_message("Maximum of the terms (ONNX)"),
}


def build_standard_toolbar(
    state: AppState, inputs: Inputs, names: Collection[str] = ALL_CONTROLS, extra_settings: Sequence[Block] = ()
) -> list[Block]:
    """Return the controls that `names` lists, followed by *More settings* with their rarer options."""
    environment = inputs.environment
    visible: list[Block] = []
    folded: list[Block] = []
    if "image" in names:
        visible += build_image_controls(state, environment)
    if "backbone" in names:
        visible.append(build_backbone_select(state, environment))
        if state[settings.BACKBONE] == "custom":
            visible.append(Menu("layer-menu", gettext("Edit layers"), [build_layer_editor(state)]))
        folded += build_backbone_settings(state, environment)
    if "method" in names:
        visible.append(build_method_select(state))
        folded += [build_method_list(state), *build_method_options(state)]
    if "grid" in names:
        visible.append(build_grid_select(state))
        folded.append(build_grid_fields(state))
    if "image" in names:
        box_text = ", ".join(map(format_coordinate, sources.get_box(state, environment)))
        folded.append(Field("box", gettext("Box (x1, y1, x2, y2)"), box_text, width=22))
    return [*visible, Menu("more", gettext("More settings"), [*folded, *extra_settings])]


def build_select(
    state: AppState,
    parameter: Parameter[Any],
    labels: Mapping[str, str],
    appearance: Literal["menu", "segments"] = "menu",
) -> Select:
    """Return a selector of `parameter`. `labels` maps each value, as written in a link, to a marked message."""
    options = [Option(value, gettext(label)) for value, label in labels.items()]
    return Select(parameter.name, gettext(parameter.label), state.format_value(parameter), options, appearance)


def build_image_controls(state: AppState, environment: Environment) -> list[Block]:
    name = state[settings.IMAGE]
    options = [
        Option(key, gettext(sample.title), get_image_changes(state, key)) for key, sample in environment.samples.items()
    ]
    if environment.has_server:
        generated = settings.GENERATED_IMAGE
        options.append(Option(generated, gettext("Random scene"), get_image_changes(state, generated)))
    options += [
        Option(upload_id, upload.name, get_image_changes(state, "upload", upload_id, upload.image_size))
        for upload_id, upload in environment.uploads.items()
        if upload.kind == "image"
    ]
    value = state[settings.IMAGE_ID] if name == "upload" else name
    if all(option.value != value for option in options):
        file_name = state[settings.IMAGE_ID].partition("/")[2].partition("#xywh=")[0]
        is_real = sources.get_image_request(state, environment).key != sources.STAND_IN_SAMPLE
        options.append(Option(value, file_name if is_real else gettext("Stand-in"), {}))
    credit = gettext(environment.samples[name].credit) if name in environment.samples else ""
    select = Select("image", gettext("Image"), value, options, tooltip=credit)
    if not environment.has_server:
        return [select]
    files = []
    if name == "upload" and value in environment.uploads:
        first_sample = get_image_changes(state.replace_values({settings.BOX: None}), "coffee")
        files.append(UploadedFile(value, "", first_sample))
    tooltip = gettext("Only this browser tab can see an uploaded image.")
    return [
        select,
        Upload("image", gettext("Upload"), "image/*,.heic,.heif,.avif,.tif,.tiff,.dcm", files=files, tooltip=tooltip),
    ]


def build_backbone_select(state: AppState, environment: Environment) -> Select:
    titles = {"model": gettext("Your model")} if environment.model else {}
    titles |= {name: architecture.title for name, architecture in ARCHITECTURES.items()}
    titles["custom"] = gettext("Your layers")
    options = [Option(name, title, _get_backbone_changes(state, environment, name)) for name, title in titles.items()]
    tooltip = gettext("The network that turns the image into a feature map.")
    options = _filter_options(options, state, settings.BACKBONE, environment)
    return Select("backbone", gettext("Backbone"), state[settings.BACKBONE], options, tooltip=tooltip)


def build_backbone_settings(state: AppState, environment: Environment) -> list[Block]:
    backbone = sources.get_backbone(state, environment)
    layer = state[settings.LAYER] or backbone.layer
    layer_options = [Option(name, name) for name in dict.fromkeys((*backbone.layer_names, layer))]
    resize_options = [Option(name, gettext(label)) for name, label in _RESIZE_LABELS.items()]
    if not isinstance(resize := state[settings.RESIZE], str):
        resize_options.append(Option(format_input_size(resize), describe_input_size(resize, is_brief=False)))
    resize_options = _filter_options(resize_options, state, settings.RESIZE, environment)
    return [
        Select("layer", gettext("Layer"), layer, layer_options),
        *_build_feature_controls(state, environment),
        Select("resize", gettext("Resize rule"), format_input_size(resize), resize_options),
    ]


def build_weights_control(checkpoint_name: str, environment: Environment, changes: Mapping[str, str]) -> Block:
    """Return the button that downloads a checkpoint and applies `changes`, or the download's progress."""
    if checkpoint_name in environment.downloads:
        progress = ProgressBar("download-progress", gettext("Downloading"), environment.downloads[checkpoint_name])
        cancel = Button("cancel-download", gettext("Cancel"), command=("cancel_download", checkpoint_name))
        return create_toolbar(progress, cancel, id="weights")
    size = round(CHECKPOINTS[checkpoint_name].byte_count / limits.MB)
    label = gettext("Download the trained weights ({size} MB)").format(size=size)
    tooltip = gettext("From huggingface.co, once.")
    return Button("weights", label, changes, ("download_weights", checkpoint_name), tooltip=tooltip)


def build_method_select(state: AppState, parameter: Parameter[str] = settings.METHOD) -> Select:
    """Return the selector of the common methods, and of the current one if it is another."""
    name = state[parameter]
    options = [
        Option("roi_pool", METHODS["roi_pool"].title),
        Option("roi_align", METHODS["roi_align"].title, {parameter.name: "roi_align", "aligned": "0"}),
        Option("roi_align_aligned", gettext("RoIAlign, aligned"), {parameter.name: "roi_align", "aligned": "1"}),
    ]
    if name not in ("roi_pool", "roi_align"):
        options.append(Option(name, gettext(METHODS[name].title)))
    value = "roi_align_aligned" if name == "roi_align" and state[settings.ALIGNED] else name
    return Select(parameter.name, gettext("Method"), value, options)


def build_method_list(state: AppState, parameter: Parameter[str] = settings.METHOD) -> Select:
    options = [
        Option(name, f"{gettext(method.title)} ({gettext(method.used_by)})", {parameter.name: name})
        for name, method in METHODS.items()
    ]
    return Select("all-methods", gettext("All methods"), state[parameter], options)


def build_method_options(state: AppState, parameter: Parameter[str] = settings.METHOD) -> list[Block]:
    if "sampling_ratio" not in METHODS[state[parameter]].options:
        return []
    ratios = [Option("-1", gettext("About one a cell")), *(Option(str(n), f"{n} × {n}") for n in range(1, 17))]
    ratio = Select("sampling_ratio", gettext("Samples"), str(state[settings.SAMPLING_RATIO] or -1), ratios)
    return [ratio, build_select(state, settings.MODE, _MODE_LABELS)]


def build_grid_select(state: AppState, parameter: Parameter[Size] = settings.GRID) -> Select:
    options = [
        Option(parameter.codec.format(grid), format_size(grid)) for grid in sorted({*COMMON_GRIDS, state[parameter]})
    ]
    tooltip = gettext("The output's rows × columns.")
    return Select(parameter.name, gettext("Grid"), state.format_value(parameter), options, tooltip=tooltip)


def build_grid_fields(state: AppState, parameter: Parameter[Size] = settings.GRID) -> Group:
    """Return fields for any grid. `parameter.edit` must come from `settings.create_grid_editor`."""
    labels = {"height": gettext("Grid height"), "width": gettext("Grid width")}
    return create_toolbar(
        *(
            Field(f"{parameter.name}:{key}", label, str(side), "number", 4, (1, limits.MAX_APP_GRID))
            for (key, label), side in zip(labels.items(), state[parameter], strict=True)
        )
    )


def build_details_links(state: AppState, labels: Mapping[str, str], *others: Block) -> Group:
    """Return a link for each `details` value in `labels`. One is open at a time, and only that one is built."""
    links = [
        Button(
            f"details-{name}",
            label,
            {settings.DETAILS.name: "" if state[settings.DETAILS] == name else name},
            appearance="link",
            is_pressed=state[settings.DETAILS] == name,
        )
        for name, label in labels.items()
    ]
    return create_toolbar(*links, *others, id="details-links")


def _build_feature_controls(state: AppState, environment: Environment) -> list[Block]:
    name, source = state[settings.BACKBONE], state[settings.FEATURES]
    if name == "model" and environment.model:
        note = gettext("Preprocessing: {name}").format(name=environment.model.preprocess)
        return [Text("preprocess", [Paragraph(note, "note")])]
    options = [Option("filters", gettext("Built-in filters"))]
    if name in CHECKPOINTS or source == "trained":
        options.append(Option("trained", gettext("Trained on ImageNet")))
    options.append(Option("own", gettext("Your own (.npy)")))
    options = _filter_options(options, state, settings.FEATURES, environment)
    controls: list[Block] = [Select("features", gettext("Features"), source, options)]
    if not environment.has_server:
        return controls
    if source == "trained" and name in CHECKPOINTS and name not in environment.weights:
        controls.append(build_weights_control(name, environment, {}))
    if source == "own":
        upload_id = state[settings.FEATURES_ID]
        removal = {"features": "filters", "features_id": "", "stride": ""}
        upload = environment.uploads.get(upload_id)
        files = [UploadedFile(upload_id, upload.name, removal)] if upload else []
        stride, placeholder = state.format_value(settings.STRIDE), gettext("the backbone's")
        controls += [
            Upload("features", gettext("Upload C×H×W features"), ".npy", files=files),
            Field("stride", gettext("Their stride"), stride, "number", 14, (1, 256), placeholder),
        ]
    return controls


def _get_backbone_changes(state: AppState, environment: Environment, name: str) -> dict[str, str]:
    changes = {"backbone": name}
    current = state[settings.BACKBONE]
    if name == "custom" and not state[LAYERS] and current in ARCHITECTURES:
        changes[LAYERS.name] = format_layer_table(sources.get_backbone(state, environment))
    if state[settings.FEATURES] != "own":
        # The filters were a choice only if the current backbone offered trained weights too.
        keeps_trained = state[settings.FEATURES] == "trained" and name in CHECKPOINTS
        gains_trained = name in environment.weights and current not in environment.weights
        is_trained = (keeps_trained and environment.has_server) or gains_trained
        changes["features"] = "trained" if is_trained else "filters"
    return changes


def _filter_options(
    options: Iterable[Option], state: AppState, parameter: Parameter[Any], environment: Environment
) -> list[Option]:
    choices = environment.choices.get(parameter.name)
    return [
        option for option in options if choices is None or option.value in (*choices, state.format_value(parameter))
    ]
