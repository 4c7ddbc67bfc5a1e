"""Formatting of numbers, percentages and intervals for display."""

import math

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def format_number(value: complex | None, digits: int = 4) -> str:
    """Format `value` to `digits` significant digits, such as "1,197", "0.0123" or "2.5e14".

    An integer part below 1e7 keeps all of its digits. None and NaN become a dash.
    """
    if value is None or value != value:
        return "–"
    if value.imag:
        sign = "+" if value.imag > 0 else "-"
        return f"{format_number(value.real, digits)}{sign}{format_number(abs(value.imag), digits)}i"
    real = float(value.real)
    if math.isinf(real):
        return "∞" if real > 0 else "-∞"
    if min(1000, 10**digits - 0.5) <= abs(real) < 1e7:
        return f"{real:,.{max(0, digits - len(str(int(abs(real)))))}f}"
    mantissa, _, exponent = f"{real + 0.0:.{digits}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def format_percent(fraction: complex, digits: int = 3) -> str:
    return f"{format_number(100 * fraction, digits)}%"


def format_percent_change(fraction: float) -> str:
    """Format a relative change with its sign, such as "+12%"; a dash if it is not finite."""
    if not math.isfinite(fraction):
        return format_number(None)
    return f"+{format_percent(fraction)}" if fraction > 0 else format_percent(fraction)


def format_interval(low: float, high: float, digits: int = 3) -> str:
    """Format an interval, such as "71 to 96"; an empty string if `low` is NaN."""
    return "" if math.isnan(low) else f"{_format_bound(low, digits)} to {_format_bound(high, digits)}"


def append_interval(text: str, low: float, high: float, digits: int = 3, label: str = "95%: ") -> str:
    """Append an interval to `text`, as in "82 ns (95%: 71 to 96)". Cursor readouts pass an empty `label` for width."""
    interval = format_interval(low, high, digits)
    return f"{text} ({label}{interval})" if interval else text


def format_power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(_SUPERSCRIPTS)


def _format_bound(value: float, digits: int) -> str:
    """Use scientific notation from 1e5: the bounds of a poorly sampled time span decades and overflow narrow panels."""
    return f"{value:.{digits - 1}e}".replace("e+0", "e") if 1e5 <= value < 1e7 else format_number(value, digits)
