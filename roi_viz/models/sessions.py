"""A cancellable ONNX Runtime session."""

import onnxruntime

from roi_viz import limits
from roi_viz.arrays import Array
from roi_viz.errors import InputError
from roi_viz.ops.parallel import CPU_COUNT
from roi_viz.progress import call_on_cancel

SESSION_OVERHEAD_BYTES = 2 * limits.MB


class Session:
    """One loaded model with one input. Several threads may run it at once.

    Args:
        model: a serialized ONNX model.
        title: names the model in error messages.
        thread_count: of one run. The default is all cores.
    """

    def __init__(self, model: bytes, title: str, thread_count: int | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count or CPU_COUNT
        options.log_severity_level = 4
        # An arena would keep the working memory of the largest run for as long as the session.
        options.enable_cpu_mem_arena = False
        # A memory pattern is one block too large for the allocator to reuse, so each run would fault its pages in.
        options.enable_mem_pattern = False
        # Spinning threads would take the cores from other jobs and from the server's frames.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exceptions have no other common base
            raise InputError("ONNX Runtime cannot load {model}: {reason}", model=title, reason=str(error)) from error
        self._input_name = self._session.get_inputs()[0].name
        self.title = title
        self.nbytes = 2 * len(model) + SESSION_OVERHEAD_BYTES  # the session keeps `model` beside its own weights

    def run(self, batch: Array) -> Array:
        """Return the model's first output for an N×C×H×W `batch`."""
        return self.run_all(batch)[0]

    def run_all(self, batch: Array) -> list[Array]:
        """Return all the model's outputs. Cancellation takes effect between operators."""
        options = onnxruntime.RunOptions()
        options.log_severity_level = 4
        with call_on_cancel(lambda: setattr(options, "terminate", True)):
            try:
                return list(self._session.run(None, {self._input_name: batch}, options))
            except Exception as error:
                raise InputError(
                    "{model} cannot run on a {height}×{width} input: {reason}",
                    model=self.title,
                    height=batch.shape[-2],
                    width=batch.shape[-1],
                    reason=str(error),
                ) from error
