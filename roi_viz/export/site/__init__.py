"""The static site: the same pages and viewer, with Pyodide in place of the server."""
