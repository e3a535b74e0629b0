"""The sub-commands. Each is the module of that name in this package, with `run_command(arguments: list[str])`."""

COMMAND_SUMMARIES = {
    "audit": "report the quantization error of a dataset's boxes",
    "diagnose": "find the stage at which a detector loses each labelled object",
    "worksheet": "write a printable worksheet and its answer key",
    "export-site": "write a static site that runs without a server",
}
