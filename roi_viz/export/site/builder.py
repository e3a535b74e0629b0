"""Assembles the static site."""

import json
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from markupsafe import Markup

from roi_viz.export.site import python_runtime
from roi_viz.export.site.backend import SiteBackend
from roi_viz.export.site.output_directory import ASSET_DIRECTORY, FILE_LIST, check_conflicts, install_site
from roi_viz.export.site.precompute import compute_assets, load_site_images
from roi_viz.export.viewer_files import FRONTEND_DIRECTORY, embed_json, get_plotly_url, read_plotly_script
from roi_viz.i18n import LANGUAGES, gettext, use_language
from roi_viz.models.checkpoints import download_with_progress_bar
from roi_viz.models.runtime import ModelRuntime
from roi_viz.progress import Progress, ignore_progress

STATIC_DIRECTORY = Path(__file__).parent / "static"
INDEX_TEMPLATE = Path(__file__).with_name("index.html")


def export_site(
    output_directory: Path,
    image_paths: Sequence[Path] = (),
    trained_backbones: Collection[str] = (),
    progress: Progress = ignore_progress,
) -> None:
    """Write the site. `output_directory` changes only after every file has been built.

    Args:
        image_paths: images to offer beside the samples.
        trained_backbones: the backbones whose trained maps the site holds. Missing weights are downloaded.
        progress: receives the completed fraction of the feature maps.
    """
    check_conflicts(output_directory, ["index.html", FILE_LIST])
    images = load_site_images(image_paths)
    with TemporaryDirectory() as staging_name:
        staging_directory = Path(staging_name)
        assets = staging_directory / ASSET_DIRECTORY
        shutil.copytree(STATIC_DIRECTORY, assets)
        shutil.copytree(FRONTEND_DIRECTORY, assets / "frontend", ignore=shutil.ignore_patterns("streamlit"))
        (assets / "plotly.min.js").write_bytes(read_plotly_script())
        python_runtime.download_runtime(assets)
        runtime = ModelRuntime(get_checkpoint=download_with_progress_bar)
        for name, content in compute_assets(images, trained_backbones, runtime, progress):
            (assets / name).parent.mkdir(parents=True, exist_ok=True)
            (assets / name).write_bytes(content)
        python_runtime.precompile_modules(assets)
        backend = SiteBackend(lambda name: (assets / name).read_bytes())
        (staging_directory / "index.html").write_text(render_index(backend), "utf-8")
        install_site(staging_directory, output_directory)


def render_index(backend: SiteBackend) -> str:
    """Return index.html, with the first frame and the start-up messages in every language."""
    start_data = {}
    for language in LANGUAGES:
        with use_language(language):
            start_data[language] = {
                "frame": json.loads(backend.handle_request(json.dumps({"query": "", "browser_language": language}))),
                "loadingMessage": gettext("Starting Python in your browser. This takes a few seconds…"),
                "failureMessage": gettext("This page could not start. Reload it in an up-to-date browser."),
            }
    # Without these links the browser would discover the modules one level of imports a round trip.
    preloads = Markup("\n").join(
        Markup('<link rel="modulepreload" href="{}/frontend/{}">').format(ASSET_DIRECTORY, path.name)
        for path in sorted(FRONTEND_DIRECTORY.glob("*.js"))
    )
    return Markup(INDEX_TEMPLATE.read_text("utf-8")).format(
        assets=ASSET_DIRECTORY,
        plotly_url=get_plotly_url(),
        preloads=preloads,
        start_data=embed_json(json.dumps(start_data, ensure_ascii=False)),
    )
