"""The server: routes, jobs, the upload store and the memory budget, hosted by Streamlit."""
