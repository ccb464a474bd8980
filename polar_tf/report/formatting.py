"""Formatting of numbers and user text for display."""

import re
from collections.abc import Sequence

# Control characters break XML and terminals, and direction overrides reorder what follows them.
CONTROL_CHARACTERS = r"\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff"
_UNPRINTABLE = re.compile(rf"[{CONTROL_CHARACTERS}\ud800-\udfff]+")


def sanitize_text(text: str) -> str:
    """Replaces control characters and direction overrides with spaces."""
    return _UNPRINTABLE.sub(" ", text)


def format_percent(share: float) -> str:
    return f"{share:.1%}"


def format_count(number: int) -> str:
    return f"{number:,}"


def format_quantity(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_interval(interval: Sequence[float]) -> str:
    return f"{format_percent(interval[0])} to {format_percent(interval[1])}"


def format_estimate(accuracy: float, interval: Sequence[float]) -> str:
    return f"{format_percent(accuracy)} (95% interval {format_interval(interval)})"


def format_signed_points(difference: float) -> str:
    """Formats a difference of shares, in percentage points."""
    return f"{100 * difference:+z.1f}".replace("-", "−").replace("+0.0", "0.0")


def format_points(difference: float) -> str:
    return f"{100 * abs(difference):.1f} points"


def format_difference(*value_and_bounds: float) -> str:
    return "{} ({} to {})".format(*map(format_signed_points, value_and_bounds))


def format_probability(value: float) -> str:
    """Formats a p-value or q-value. Below 0.001 the approximations are not accurate."""
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def format_p_value(value: float) -> str:
    text = format_probability(value)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def format_list(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_code(code: str) -> str:
    """Turns a snake_case code into words."""
    return code.replace("super_tweet", "super-tweet").replace("_", " ")
