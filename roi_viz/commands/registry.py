"""The sub-commands. Each is the module of that name in this package, with `run_command(arguments: list[str])`."""

COMMAND_SUMMARIES = {
    "audit": "report the quantization error of a dataset's boxes",
    "worksheet": "write a printable worksheet and its answer key",
    "export-site": "write a static site that runs without a server",
}
