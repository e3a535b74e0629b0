"""The entry point for `streamlit run app.py`."""

import streamlit as st

from roi_viz.app.streamlit_adapter import create_app_arguments

app = st.App(**create_app_arguments())
