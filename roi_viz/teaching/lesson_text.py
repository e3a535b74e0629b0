"""The lessons' text.

`{variable}` is computed from the state on screen, and `{variable:name=value}` from that state with other link
parameters; `roi_viz/pages/lesson_variables.py` lists the variables. Tags such as `<box>` take their object's color.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from roi_viz.i18n import mark_message


@dataclass(frozen=True)
class LessonText:
    title: str
    sources: str
    steps: Mapping[str, tuple[str, str]]  # the title and the text, by the step's name


LESSON_TEXTS = {
    "tour": LessonText(
        mark_message("The 2-minute tour"),
        "",
        {
            "box": (
                mark_message("A detector asks what is in a box"),
                mark_message(
                    "It proposes hundreds of boxes of every size, and must name the object in each. <box>This "
                    "box</box> is one <i>region of interest</i> (RoI). <b>Try it:</b> drag the box, or draw a new "
                    "one."
                ),
            ),
            "map": (
                mark_message("The network sees a feature map"),
                mark_message(
                    "The <i>backbone</i> network runs once on the whole image. It gives a coarse {map_size} map with "
                    "many channels; here is one, bright where its pattern occurs. <b>Try it:</b> point at the image "
                    "to find its cell."
                ),
            ),
            "cells": (
                mark_message("The box is rounded to cells"),
                mark_message(
                    "<box>The box</box> is scaled down to the size of the map, where its corners fall between cells. "
                    "They are rounded to <footprint>whole cells</footprint>: {rows} rows and {columns} columns. "
                    "<b>Try it:</b> move the box slowly, and watch the cells jump."
                ),
            ),
            "bins": (
                mark_message("Each bin keeps its maximum"),
                mark_message(
                    "The cells are cut into a grid of {grid} <i>bins</i>. <bin>Each bin</bin> keeps only its largest "
                    "value, marked by a dot. That is RoI pooling. <b>Try it:</b> point at a bin, or choose another "
                    "grid."
                ),
            ),
            "fixed size": (
                mark_message("Any box in, one size out"),
                mark_message(
                    "This box covers {rows} × {columns} cells, and the output is <b>{grid}</b>. It is {grid} for "
                    "every box, which is what the layers after it need. <b>Try it:</b> pull a handle."
                ),
            ),
            "prediction": (
                mark_message("The rest of the network names it"),
                mark_message(
                    "The remaining layers see nothing but the pooled values, and that is enough to classify the box. "
                    "<b>Try it:</b> drag the box onto the large cat."
                ),
            ),
            "align": (
                mark_message("RoIAlign does not round"),
                mark_message(
                    "Rounding moves small boxes noticeably. RoIAlign keeps the exact box, and reads "
                    "<sample>samples</sample> between the cells. <b>Try it:</b> switch the method between RoIPool and "
                    "RoIAlign."
                ),
            ),
        },
    ),
    "why": LessonText(
        mark_message("Why the layer exists"),
        "He et al. 2014 (arXiv 1406.4729); Girshick 2015 (arXiv 1504.08083)",
        {
            "sizes": (
                mark_message("Boxes come in every size"),
                mark_message(
                    "A detector must say what is in each box, but its classifier takes a fixed number of inputs. "
                    "<box>This box</box>, the <i>region of interest</i> (RoI), covers {columns} columns and {rows} "
                    "rows of the feature map. RoI pooling makes <b>{grid}</b> numbers of them."
                ),
            ),
            "fixed size": (
                mark_message("Any size in, one size out"),
                mark_message(
                    "This box covers {columns} columns and {rows} rows, and the output is still <b>{grid}</b>: the "
                    "bins shrink with the box. <b>Try it:</b> pull a handle, and watch the output change its values "
                    "but never its size."
                ),
            ),
            "shared map": (
                mark_message("One map serves every box"),
                mark_message(
                    "The backbone ran once, on the whole {image_size} image. A new box only reads other cells of the "
                    "same {map_size} map, which is far cheaper than running the network on each crop. <b>Try it:</b> "
                    "draw another box; the map does not change."
                ),
            ),
            "training": (
                mark_message("It can be trained through"),
                mark_message(
                    "Each output is a copy of one input cell, so its gradient has a clear way back: here to "
                    "{gradient_cell_count} cells. The classifier's errors therefore reach the backbone, and the whole "
                    "detector learns as one network."
                ),
            ),
        },
    ),
    "mapping": LessonText(
        mark_message("From image to feature map"),
        "Girshick 2015 (arXiv 1504.08083), §2.1; He et al. 2014 (arXiv 1406.4729), appendix A",
        {
            "stride": (
                mark_message("The map is a smaller image"),
                mark_message(
                    "Each of VGG16's four pools halves the image, so the map has one cell for every <b>{stride}</b> "
                    "pixels: the <i>stride</i>. The {image_size} image becomes a {map_size} map. <b>Try it:</b> point "
                    "at the image to find its cell."
                ),
            ),
            "scale": (
                mark_message("The scale comes from the strides"),
                mark_message(
                    "ZF makes a {map_size} map of the same image, and VGG16 a {map_size:backbone=vgg16} one, yet both "
                    "scale boxes by <b>1/{stride}</b>. Padding adds cells at the border without changing their "
                    "spacing, so scaling by {size_ratio:backbone=vgg16} would drift."
                ),
            ),
            "rounding": (
                mark_message("Caffe rounds the corners"),
                mark_message(
                    "<box>The box</box> {input_box} scales to {scaled_box}. Caffe rounds each number, halves away "
                    "from zero, to <footprint>the cells {cells}</footprint>, and both ends count. NumPy's round sends "
                    "halves to even, and would give {cells_rounded_to_even}."
                ),
            ),
            "sppnet": (
                mark_message("SPP-net moves them inward"),
                mark_message(
                    "SPP-net takes ⌊x1⌋ + 1 and ⌈x2⌉ − 1, which gives <footprint>{cells}</footprint> where Caffe has "
                    "{cells:method=roi_pool}. Both are called RoI pooling. <b>Try it:</b> move the box with the arrow "
                    "keys, and see when the cells jump."
                ),
            ),
            "resizing": (
                mark_message("Resizing comes first"),
                mark_message(
                    "Detectors resize the image before the backbone: this one from {image_size} to {input_size}. "
                    "<box>The box</box> grows with it, to {input_box}, and only then is scaled by 1/{stride}. The "
                    "line under the image shows both steps."
                ),
            ),
        },
    ),
    "bins": LessonText(
        mark_message("Bins and maxima"),
        "Girshick 2015 (arXiv 1504.08083), §2.1",
        {
            "bins": (
                mark_message("Cut the cells into bins"),
                mark_message(
                    "The {rows} rows and {columns} columns are cut into {grid} bins, numbered along the rows. "
                    "<bin>Bin {bin_number}</bin> has rows {bin_rows} and columns {bin_columns}, and keeps their "
                    "largest value, <b>{bin_value}</b>. <b>Try it:</b> press Play."
                ),
            ),
            "channels": (
                mark_message("Each channel on its own"),
                mark_message(
                    "The same bins are used on every channel, and channels never mix. Channel 0 gives "
                    "<b>{output:hand_channel=0}</b>, and channel 1 gives <b>{output:hand_channel=1}</b>. <b>Try "
                    "it:</b> switch the channel."
                ),
            ),
            "overlap": (
                mark_message("Real bins overlap"),
                mark_message(
                    "RoIPool rounds each start down and each end up. Its bins have the columns {column_ranges}, so "
                    "the hatched cells are in two bins. It gives <b>{output}</b>, where equal blocks give "
                    "{output:hand_method=blocks}."
                ),
            ),
            "repeats": (
                mark_message("Small boxes repeat values"),
                mark_message(
                    "<box>The box</box> covers {columns} columns and {rows} rows, yet must fill {grid} bins. "
                    "<b>{repeated_bin_count}</b> bins therefore repeat a neighbor. Pooling cannot add detail that the "
                    "map does not have."
                ),
            ),
            "empty": (
                mark_message("Bins off the map are empty"),
                mark_message(
                    "Bins are cut first and clipped to the map after. Here <b>{empty_bin_count}</b> of them hold no "
                    "cell, and give 0. <b>Try it:</b> drag the region back onto the matrix."
                ),
            ),
        },
    ),
    "backward": LessonText(
        mark_message("Backward"),
        "Girshick 2015 (arXiv 1504.08083), eq. 4; He et al. 2017 (arXiv 1703.06870)",
        {
            "argmax": (
                mark_message("The maximum takes the gradient"),
                mark_message(
                    "The output of <bin>bin {bin_number}</bin> is a copy of the cell in row {argmax_row}, column "
                    "{argmax_column}. A small change to any other cell changes nothing, so that cell receives the "
                    "bin's whole gradient. <b>Try it:</b> press Play."
                ),
            ),
            "shared argmax": (
                mark_message("A shared maximum adds up"),
                mark_message(
                    "Bins overlap, so one cell can be the maximum of several. The cell in row {cell_row}, column "
                    "{cell_column} receives the sum of their gradients, <b>{cell_gradient}</b>. <b>Try it:</b> edit "
                    "the gradient."
                ),
            ),
            "regions": (
                mark_message("Regions add up too"),
                mark_message(
                    "All boxes of an image read the same map. With a second region, the cell in row {cell_row}, "
                    "column {cell_column} gets <b>{cell_gradient}</b> instead of {cell_gradient:region2=}: the sum "
                    "runs over all bins of all regions."
                ),
            ),
            "align": (
                mark_message("RoIAlign spreads it"),
                mark_message(
                    "RoIAlign's output is a weighted sum, so the gradient goes back by the same weights. It reaches "
                    "<b>{gradient_cell_count}</b> cells here, where RoIPool's reaches "
                    "{gradient_cell_count:hand_method=roi_pool}."
                ),
            ),
        },
    ),
    "fields": LessonText(
        mark_message("Receptive fields"),
        "Ren et al. 2015 (arXiv 1506.01497), §3.1; Luo et al. 2016 (arXiv 1701.04128)",
        {
            "cell": (
                mark_message("A cell sees more than its square"),
                mark_message(
                    "Cells are {stride} pixels apart, but each depends on <b>{field_width}</b> pixels across: its "
                    "<field>receptive field</field>. <b>Try it:</b> point at a corner of the image, where most of the "
                    "field is padding."
                ),
            ),
            "recurrence": (
                mark_message("Work backward"),
                mark_message(
                    "A window of r cells needs (r − 1) × stride + kernel cells of the layer before. Faster R-CNN "
                    "slides a 3 × 3 window over VGG16's map: block by block that is <b>{field_widths}</b>. <b>Try "
                    "it:</b> point at a bar."
                ),
            ),
            "zf": (
                mark_message("The same on ZF"),
                mark_message(
                    "ZF has larger kernels but fewer layers, and the same window reaches <b>{field_width}</b> pixels. "
                    "The paper quotes both this figure and VGG16's {field_width:backbone=vgg16}."
                ),
            ),
            "paths": (
                mark_message("The middle matters most"),
                mark_message(
                    "Far more paths lead to the window from the middle of its <field>receptive field</field> than "
                    "from the rim. Of the {field_width} pixels across, the dashed box holds 95% of them. <b>Try "
                    "it:</b> click another pixel."
                ),
            ),
        },
    ),
    "quantization": LessonText(
        mark_message("Quantization and RoIAlign"),
        "He et al. 2017 (arXiv 1703.06870), §3; Lin et al. 2017 (arXiv 1612.03144), eq. 1",
        {
            "error": (
                mark_message("What is read is not what was drawn"),
                mark_message(
                    "RoIPool rounds <box>the box</box> to whole cells. <footprint>The area that it reads</footprint> "
                    "has an IoU of <b>{iou}</b> with the box, and its center is off by {center_shift} pixels in x and "
                    "y. This is the <i>quantization error</i>."
                ),
            ),
            "small": (
                mark_message("Small boxes suffer most"),
                mark_message(
                    "The error is about a cell whatever the box's size, so this box's IoU is <b>{iou}</b>, and little "
                    "detail survives. A feature pyramid would pool it from level {pyramid_level}. <b>Try it:</b> draw "
                    "a larger box."
                ),
            ),
            "steps": (
                mark_message("A staircase"),
                mark_message(
                    "As the box glides, RoIPool's output stands still and then jumps, once every {stride} pixels for "
                    "each edge. RoIAlign's follows the box smoothly. <b>Try it:</b> press Play."
                ),
            ),
            "samples": (
                mark_message("RoIAlign does not round"),
                mark_message(
                    "RoIAlign keeps the box's exact corners. <sample>Each sample</sample> mixes its four cells by "
                    "area, and <bin>a bin</bin> is the mean of its samples. The IoU is <b>{iou}</b>. <b>Try it:</b> "
                    "point at another sample."
                ),
            ),
            "aligned": (
                mark_message("The last half cell"),
                mark_message(
                    "The original RoIAlign still reads {center_shift:method=roi_align&aligned=0} pixels off, because "
                    "a cell's value sits at its middle. aligned=True moves the box back by half a cell, which leaves "
                    "{center_shift:method=roi_align&aligned=1}. <b>Try it:</b> choose RoIAlign, aligned."
                ),
            ),
            "detector": (
                mark_message("What rounding costs a detector"),
                mark_message(
                    "One trained detector, with RoIAlign and with RoIPool. Compare AP50, which accepts a loose box, "
                    "with AP75 and the masks. <b>Try it:</b> click a small object, then choose the retrained model."
                ),
            ),
        },
    ),
    "confusions": LessonText(
        mark_message("Common confusions"),
        "",
        {
            "halves": (
                mark_message("My NumPy version differs at scale 0.5"),
                mark_message(
                    "The region scales to {scaled_box}. C rounds halves away from zero, to {cells}, and gives "
                    "<b>{output}</b>. NumPy rounds them to even, to {cells_rounded_to_even}, and gives "
                    "{output_rounded_to_even}."
                ),
            ),
            "inclusive": (
                mark_message("The output is not my 7 × 7 slice"),
                mark_message(
                    "Both corners count, so {input_box} is <b>{columns}</b> cells wide. They are cut into {grid} "
                    "overlapping bins, and the first row is {first_row}."
                ),
            ),
            "overlap": (
                mark_message("Bins overlap and differ in size"),
                mark_message(
                    "Starts round down and ends round up, so {columns} cells in three bins are <b>{column_ranges}</b>."
                ),
            ),
            "mmcv": (
                mark_message("mmcv and torchvision disagree"),
                mark_message(
                    "mmcv does not round the corners, and its first row is "
                    "<b>{first_row:hand_method=mmcv_roi_pool}</b>. torchvision does, and has "
                    "<b>{first_row:hand_method=roi_pool}</b>. <b>Try it:</b> switch the method to RoIPool."
                ),
            ),
            "onnx": (
                mark_message("Results moved after an ONNX export"),
                mark_message(
                    "Without aligned, RoIAlign gives <b>{output:hand_method=roi_align&aligned=0}</b>. With it, which "
                    "is ONNX's default from opset 16, it gives <b>{output:hand_method=roi_align&aligned=1}</b>. "
                    "<b>Try it:</b> choose RoIAlign, aligned."
                ),
            ),
            "zeros": (
                mark_message("The output is all zeros"),
                mark_message(
                    "The region is in pixels. With the scale left at 1 it lands off the map, and all "
                    "<b>{empty_bin_count:hand_stride=1}</b> bins are empty. <b>Try it:</b> set the stride to 16, for "
                    "{output:hand_stride=16}."
                ),
            ),
        },
    ),
    "detectors": LessonText(
        mark_message("From R-CNN to Mask R-CNN"),
        "arXiv 1311.2524, 1406.4729, 1504.08083, 1506.01497, 1605.06409, 1612.03144 and 1703.06870",
        {
            "rcnn": (
                mark_message("R-CNN runs the network on each box"),
                mark_message(
                    "It crops <box>the box</box>, warps it to the classifier's input size, and runs the whole "
                    "network. That works, but an image has about 2,000 boxes. <b>Try it:</b> draw a narrow box, and "
                    "see the warp distort it."
                ),
            ),
            "sppnet": (
                mark_message("SPP-net shares the feature map"),
                mark_message(
                    "The backbone runs once. <box>The box</box> is cut into 1, 4, 9 and 36 bins on the map, and their "
                    "50 maxima make a vector of fixed length. <b>Try it:</b> resize the box; the vector stays as "
                    "long."
                ),
            ),
            "fast rcnn": (
                mark_message("Fast R-CNN keeps one grid"),
                mark_message(
                    "One grid, RoIPool, is enough, and gradients pass through it, so the whole network is trained at "
                    "once. Compare the two predictions and their times. <b>Try it:</b> move the box, and compare "
                    "again."
                ),
            ),
            "faster rcnn": (
                mark_message("Faster R-CNN proposes its own boxes"),
                mark_message(
                    "Searching for boxes was now the slowest part. Each cell therefore gets a few <i>anchors</i>, "
                    "which a small network scores and corrects. <b>Try it:</b> make <box>the box</box> wide, and see "
                    "another anchor match."
                ),
            ),
            "rfcn": (
                mark_message("R-FCN shares everything"),
                mark_message(
                    "Some layers still ran for each box. R-FCN computes one map for each bin, such as the top left of "
                    "a cup, and <bin>each bin</bin> reads only its own. <b>Try it:</b> move the box."
                ),
            ),
            "fpn": (
                mark_message("FPN gives small boxes a finer map"),
                mark_message(
                    "At stride 16 a small object has only a cell or two. A feature pyramid has several strides, and "
                    "the size of <box>the box</box> chooses one. <b>Try it:</b> draw a box around the car."
                ),
            ),
            "mask rcnn": (
                mark_message("Mask R-CNN needs exact positions"),
                mark_message(
                    "A mask is predicted on a small grid and stretched back over the box, so rounding would shift it. "
                    "RoIAlign does not round. <b>Try it:</b> move <box>the box</box> onto the tree."
                ),
            ),
        },
    ),
    "pipeline": LessonText(
        mark_message("Inside a trained detector"),
        "Ren et al. 2015 (arXiv 1506.01497); He et al. 2017 (arXiv 1703.06870)",
        {
            "overview": (
                mark_message("From anchors to masks"),
                mark_message(
                    "This small Mask R-CNN knows only drawn scenes. The strip counts its boxes: thousands of anchors "
                    "become a few detections. <b>Try it:</b> click a detection to see where it came from."
                ),
            ),
            "anchors": (
                mark_message("Every cell scores its anchors"),
                mark_message(
                    "An <i>anchor</i> is a fixed box, and each cell has the same few. The network gives each an "
                    "<i>objectness</i>. Fine levels answer to small objects. <b>Try it:</b> click a bright cell."
                ),
            ),
            "regression": (
                mark_message("Regression moves them onto objects"),
                mark_message(
                    "No anchor fits exactly, so the network also predicts a shift and a scaling for each. The best "
                    "anchors gather on the objects. <b>Try it:</b> click another anchor."
                ),
            ),
            "proposal nms": (
                mark_message("NMS removes near-duplicates"),
                mark_message(
                    "<i>Non-maximum suppression</i> keeps the best box, drops those whose IoU with it is too high, "
                    "and repeats. The best survivors are the <i>proposals</i>. <b>Try it:</b> press Play."
                ),
            ),
            "pooling": (
                mark_message("Each proposal is pooled"),
                mark_message(
                    "The size of <box>the proposal</box> chooses a level, and RoIAlign samples its cells on a fixed "
                    "grid. The heads see nothing else. <b>Try it:</b> draw a small box, and see the level change."
                ),
            ),
            "classes": (
                mark_message("The box head names it"),
                mark_message(
                    "From the pooled values it scores every class, and the background. <b>Try it:</b> drag <box>the "
                    "box</box> slowly off the object, and see when the background takes over."
                ),
            ),
            "refinement": (
                mark_message("And corrects it again"),
                mark_message(
                    "The head sees the whole box, so its deltas are more precise than the first stage's. <b>Try "
                    "it:</b> move <box>the box</box> a little; the refined box stays on the object."
                ),
            ),
            "nms": (
                mark_message("One box for each object"),
                mark_message(
                    "Several proposals are refined onto the same object, so NMS runs again within each class. <b>Try "
                    "it:</b> raise the threshold to 0.95, and see duplicates survive."
                ),
            ),
            "masks": (
                mark_message("A mask for each detection"),
                mark_message(
                    "The mask head predicts a small square of probabilities, which is stretched over the refined box "
                    "and cut at 0.5. <b>Try it:</b> click another object."
                ),
            ),
            "training": (
                mark_message("What training asks"),
                mark_message(
                    "An anchor is positive if its IoU with an object is high, or if it is that object's best. It is "
                    "negative if the IoU is low, and otherwise ignored. <b>Try it:</b> switch to the proposals."
                ),
            ),
            "evaluation": (
                mark_message("How a detector is scored"),
                mark_message(
                    "Going down the scores, <i>precision</i> is the fraction of detections that are correct, and "
                    "<i>recall</i> the fraction of objects found. AP is the area under that curve. <b>Try it:</b> "
                    "change the IoU."
                ),
            ),
            "comparison": (
                mark_message("Why RoIAlign"),
                mark_message(
                    "RoIPool still finds the objects, but its boxes and masks are less precise. Retraining wins back "
                    "only a part. <b>Try it:</b> click an object to zoom in, then choose the retrained model."
                ),
            ),
        },
    ),
}
