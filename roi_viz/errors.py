"""The exception for unusable input."""

from collections.abc import Mapping

from roi_viz.i18n import gettext


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy.

    The template is formatted only when the error is displayed, in the language that is current then.

    Args:
        template: one whole message with `{named}` placeholders. Never an f-string: it is a catalog key.
        values: the placeholders' values. An `InputError` among them is translated too.
    """

    def __init__(self, template: str, /, **values: object) -> None:
        super().__init__(template)
        self.template = template
        self.values = values

    def __str__(self) -> str:
        message = gettext(self.template)
        return message.format(**self.values) if self.values else message


def quote_value(value: object, max_length: int = 60) -> str:
    """Return `repr(value)`, truncated to `max_length` characters for use in a message."""
    text = repr(value)
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def get_choice[Value](choices: Mapping[str, Value], key: object, parameter: str) -> Value:
    """Return `choices[key]`, or raise an `InputError` that names `parameter` and lists the choices."""
    if not isinstance(key, str) or key not in choices:
        raise InputError(
            "Unknown {parameter} {value}. Choose one of: {choices}.",
            parameter=parameter,
            value=quote_value(key),
            choices=", ".join(choices),
        )
    return choices[key]
