import re
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import roi_viz as rv
from roi_viz import cli
from scripts.write_example_annotations import OBJECTS
from tests.io.annotations.files import EXAMPLES, encode_image, write_files


def test_the_report_and_the_table(tmp_path, capsys):
    arguments = ["audit", str(EXAMPLES / "coco.json"), "--stride", "fpn", "--csv", str(tmp_path / "out.csv")]
    cli.main(arguments)
    output = capsys.readouterr().out
    assert "10 boxes read, 0 rows skipped" in output
    assert f"{np.median(rv.quantization([box for _, *box in OBJECTS], 'fpn').iou):.3f}" in output
    assert output.endswith(rv.compare_settings(EXAMPLES / "coco.json").attrs["reason"] + "\n")
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 11
    with pytest.raises(SystemExit, match="exists already"):
        cli.main(arguments)


def test_each_file_takes_its_own_answer(tmp_path):
    write_files(tmp_path, {"a.csv": "1;2;30,125;40", "b.csv": "1;2;30.125;40"})
    answers = ["--decimal", "a.csv=,", "--decimal", "b.csv=.", "--columns", "x1,y1,x2,y2", "--columns", "b.csv=x,y,w,h"]
    cli.main(["audit", str(tmp_path / "a.csv"), str(tmp_path / "b.csv"), *answers, "--csv", str(tmp_path / "out.csv")])
    assert pd.read_csv(tmp_path / "out.csv")["x2"].tolist() == [30.125, 31.125]


def test_the_html_report_holds_the_crops_and_keeps_labels_as_text(tmp_path, capsys):
    label = "<script>水壶\x1b[2J"
    contents = {
        "labels/a.txt": "0 .5 .5 .1 .1",
        "labels/classes.txt": label.encode("gbk"),
        "images/a.png": encode_image(90, 90),
    }
    write_files(tmp_path, contents)
    arguments = [
        "audit",
        str(tmp_path / "labels"),
        "--images",
        str(tmp_path / "images"),
        "--html",
        str(tmp_path / "a.html"),
    ]
    with pytest.raises(SystemExit, match=r"(?s)--encoding.*gb18030: <script>水壶\?"):
        cli.main(arguments)
    cli.main([*arguments, "--encoding", "gbk", "--backbone", "resnet18", "--layer", "layer2", "--resize", "320x320"])
    output, report = capsys.readouterr().out, (tmp_path / "a.html").read_text(encoding="utf-8")
    settings = "RoIPool · grid 7 × 7 · stride 8 · input 320 px (at most 320) · ResNet-18 layer2"
    assert settings in output and settings in report
    assert "\x1b" not in output and "<script" not in report and "&lt;script&gt;水壶" in report
    assert all(url.startswith("data:") for url in re.findall('(?:src|href)="([^"]*)"', report))
    crop = Image.open(urlopen(re.search(r'<figure><img [^>]*src="([^"]+)', report)[1]))
    assert max(crop.getcolors(10_000))[1] == (128, 128, 128)  # the image's color
