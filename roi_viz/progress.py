"""Progress reporting and cooperative cancellation for long-running work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

type Progress = Callable[[float], None]  # receives the completed fraction, 0 to 1


class JobCancelledError(Exception):
    """Raised inside a job whose `CancellationToken` was cancelled."""


class CancellationToken:
    """Lets another thread stop the work that runs inside `use_token`."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self.callbacks: list[Callable[[], object]] = []

    def cancel(self) -> None:
        self.is_cancelled = True
        for callback in tuple(self.callbacks):
            callback()


_current_token: ContextVar[CancellationToken | None] = ContextVar("cancellation_token", default=None)


@contextmanager
def use_token(token: CancellationToken) -> Iterator[None]:
    with _current_token.set(token):
        yield


def raise_if_cancelled() -> None:
    """Raise `JobCancelledError` if the current job was cancelled. Outside a job, do nothing."""
    if (token := _current_token.get()) and token.is_cancelled:
        raise JobCancelledError


@contextmanager
def call_on_cancel(callback: Callable[[], object]) -> Iterator[None]:
    """Interrupt a native call: run `callback` if the current job is cancelled inside the `with` block."""
    token = _current_token.get() or CancellationToken()
    token.callbacks.append(callback)
    try:
        raise_if_cancelled()
        yield
    finally:
        token.callbacks.remove(callback)
        raise_if_cancelled()


def ignore_progress(_fraction: float) -> None:
    pass
