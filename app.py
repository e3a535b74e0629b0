"""The roi-viz app: `streamlit run app.py`. `make run` and `roi-viz` run this script too."""

import streamlit as st

from roi_viz.app import hosting, viewer, widgets


def show_roi_viz() -> None:
    header, toolbar = st.container(), st.container(key="toolbar")
    view = viewer.show_viewer()  # the figures; `view.query` holds the state, as the address does
    with header:
        widgets.show_header(view)  # navigation, tabs, lessons and downloads
    with toolbar:
        widgets.show_toolbar(view)  # image, upload, backbone, method and grid
    # Your own widget changes the state by its link parameters (docs/links.md):
    # st.button("Pool to 2 × 2", on_click=view.apply_changes, args=[{"grid": "2x2"}])


def main() -> None:
    st.set_page_config(page_icon=hosting.ICON_PATH, layout="wide")
    pages = [st.Page(show_roi_viz, title="roi-viz")]  # add your own: st.Page("notes.py")
    st.navigation(pages, position="top").run()


app = st.App(main, **hosting.create_app_arguments())
