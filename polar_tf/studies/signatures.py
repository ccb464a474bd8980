"""Gives a function that takes `**options` the signature and documentation of those options."""

import inspect
import textwrap
from collections.abc import Callable

from polar_tf.config.options import Options

_LINE_WIDTH = 96


def expose_options[F: Callable](options_class: type[Options]) -> Callable[[F], F]:
    """Returns a decorator that lists each option in `inspect.signature` and in `help`."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        parameters = {
            name: parameter
            for name, parameter in signature.parameters.items()
            if parameter.kind is not parameter.VAR_KEYWORD
        }
        types = {name: field.type for name, field in options_class.__dataclass_fields__.items()}
        lines = []
        for spec in options_class.get_specs():
            if spec.name not in parameters:
                parameters[spec.name] = inspect.Parameter(
                    spec.name,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=spec.default,
                    annotation=types[spec.name],
                )
                text = f"{spec.name}: {spec.format_help()}"
                lines += textwrap.wrap(
                    text, _LINE_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8
                )
        vars(function)["__signature__"] = signature.replace(parameters=list(parameters.values()))
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keyword Args:", *lines])
        return function

    return decorate
