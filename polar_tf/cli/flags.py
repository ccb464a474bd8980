"""Parsing and help text of the absl flags that an options class declares."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

from absl import flags

from polar_tf.config.options import Options, OptionSpec
from polar_tf.errors import InputError

_DEFINE_FUNCTIONS: dict[Any, Any] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
}


def parse_flags[OptionsT: Options](
    options_class: type[OptionsT], arguments: Sequence[str], known_names: set[str]
) -> OptionsT:
    """Builds the options from flags and flagfiles.

    Args:
        known_names: Flags of other commands. They are ignored in a flagfile, so that one file
            serves every command, and rejected on the command line.
    """
    values = flags.FlagValues()
    for spec in options_class.get_specs():
        _define_flag(spec, values)
    ignored_names = known_names - set(values) - set(map(_get_flag_name, arguments))
    undefok = [f"--undefok={','.join(ignored_names)}"] if ignored_names else []
    try:
        expanded = _expand_flagfiles(options_class, arguments, values)
        _, *positional = values(["polar_tf", *undefok, *expanded])
    except flags.CantOpenFlagFileError as error:
        raise InputError(f"Cannot read the --flagfile. {error}".replace("ERROR:: ", "")) from error
    except UnicodeDecodeError as error:
        raise InputError("The --flagfile is not UTF-8 text. Save it as UTF-8.") from error
    except flags.Error as error:
        raise InputError(f"{str(error).rstrip('.')}. See --help.") from error
    keywords: dict[str, Any] = {name: values[name].value for name in values if values[name].present}
    if name := next((spec.name for spec in options_class.get_specs() if spec.positional), None):
        keywords[name] = [*keywords.get(name, ()), *positional]
    elif positional:
        raise InputError(
            f"{positional[0]!r} is not a flag. Write --name=value, and put a glob in quotes."
        )
    return options_class(**keywords)


def _expand_flagfiles(
    options_class: type[Options], arguments: Sequence[str], values: flags.FlagValues
) -> list[str]:
    """Inlines each flagfile, except for repeatable path flags that `arguments` override."""
    path_names = {spec.name for spec in options_class.get_specs() if spec.repeat and spec.path}
    overridden = path_names & set(map(_get_flag_name, arguments))
    expanded = []
    for line in values.read_flags_from_files(list(arguments)):
        if line not in arguments:
            # No shell has parsed this line, so it may have a byte-order mark and quotes.
            line = re.sub(r"""^([^=]*=)(["'])([^"']*)\2$""", r"\1\3", line.lstrip("\ufeff"))
            if not line or line.startswith("#") or _get_flag_name(line) in overridden:
                continue
        expanded.append(line)
    return expanded


def _define_flag(spec: OptionSpec, values: flags.FlagValues) -> None:
    if spec.is_tuple:
        define = flags.DEFINE_multi_string if spec.repeat else flags.DEFINE_list
    else:
        define = _DEFINE_FUNCTIONS.get(spec.item_type, flags.DEFINE_string)
    define(spec.name, None, spec.help, flag_values=values)


def _get_flag_name(argument: str) -> str:
    return re.sub(r"^-+(no)?", "", argument).partition("=")[0]


def format_flag_name(spec: OptionSpec) -> str:
    return f"--[no]{spec.name}" if spec.item_type is bool else f"--{spec.name}"


def format_usage(options_class: type[Options], summary: str) -> str:
    lines = [summary.strip(), "", "  --flagfile", "      A file of flags, one on each line."]
    for spec in options_class.get_specs():
        lines.append(f"  {format_flag_name(spec)}")
        lines.append(textwrap.indent(textwrap.fill(spec.format_help(), 90), " " * 6))
    return "\n".join(lines)
