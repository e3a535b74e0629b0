"""The dispatch from an `InputRequest` to the function that computes its value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from roi_viz import limits
from roi_viz.pages.inputs import InputRequest

if TYPE_CHECKING:
    from roi_viz.models.runtime import ModelRuntime


@dataclass(frozen=True)
class UploadedData:
    name: str
    data: bytes


class ResolverContext(Protocol):
    """What the host gives to a resolver."""

    @property
    def runtime(self) -> ModelRuntime: ...

    @property
    def user_model(self) -> Any:
        """The model given with `--model`, as `roi_viz.resolvers.user_model.load_user_model` returns it, or None."""

    @property
    def image_directory(self) -> Path | None: ...

    def resolve_input[Value](self, request: InputRequest[Value]) -> Value:
        """Return the value of another request, from the cache if it is there."""

    def get_upload(self, upload_id: str) -> Sequence[UploadedData]:
        """Return the files of one upload, or raise `InputError` if it is gone."""

    def report_progress(self, fraction: float) -> None:
        """Publish the completed fraction, or raise `JobCancelledError`."""


@singledispatch
def compute_input(request: InputRequest[Any], context: ResolverContext) -> Any:
    """Return the value of `request`, or raise `InputError`. It may take long, so it never runs on the event loop."""
    raise TypeError(f"No resolver is registered for {type(request).__name__}.")


@singledispatch
def estimate_peak_bytes(request: InputRequest[Any], context: ResolverContext) -> int:
    """Return an upper estimate of the memory that `compute_input` needs, which the host reserves first."""
    return 32 * limits.MB
