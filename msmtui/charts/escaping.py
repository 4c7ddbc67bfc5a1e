"""Escaping of control characters, and transliteration for ASCII-only terminals."""

import re
import unicodedata

_SUPERSCRIPTS = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿᵀᵏᵗ]+")
_AFTER_DELTA = re.compile("(?<=[Δδ])(?=[^\\W\\d_])")  # without a space, "Δe" would become "Deltae"
_TRANSLITERATIONS = {
    **dict.fromkeys("−–—‐‑─━╌┄", "-"),
    **dict.fromkeys("│┃┊▏", "|"),
    **dict.fromkeys("╭╮╰╯┌┐└┘┼", "+"),
    **dict.fromkeys("●•★✱∗", "*"),
    **dict.fromkeys("█■▪▓", "#"),
    **dict.fromkeys("▶▸►›⟩", ">"),
    **dict.fromkeys("◀◂◄‹⟨", "<"),
    **dict.fromkeys("↑▲△", "^"),
    **dict.fromkeys("↓▼▽", "v"),
    **dict.fromkeys("×✕✗✘", "x"),
    **dict.fromkeys("○◦◯◇", "o"),
    **dict.fromkeys("‘’′", "'"),
    **dict.fromkeys("“”″", '"'),
    **dict.fromkeys("↔⇄⇌⟷", "<->"),
    **{"→": "->", "←": "<-", "↕": "^v", "⇒": "=>", "≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "∼": "~", "±": "+/-"},
    **{"·": "-", "…": "...", "∞": "inf", "√": "sqrt", "∂": "d", "∑": "sum", "°": " deg", "✓": "ok", "⚠": "!"},
    **{"µ": "u", "μ": "u", "Å": "A", "∝": "~", "∈": "in", "≪": "<<", "≫": ">>", "⏎": "Enter", "↵": "Enter"},
    **{"∫": "integral", "∇": "grad"},
    **{"░": ".", "▒": ":", "◆": "%", "⁄": "/", "÷": "/", "‖": "||", "λ": "lambda", "Λ": "Lambda"},
}
_UNPRINTABLE_CATEGORIES = {"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp"}


def escape_control_characters(text: str) -> str:
    """Replace control characters with Python escapes such as \\x1b, and tabs and newlines with spaces."""
    if text.isprintable():
        return text
    return "".join(_escape_character(character) for character in text)


def convert_to_ascii(text: str) -> str:
    """Transliterate `text` to ASCII, such as "λ₂ → 1" to "lambda2 -> 1". Unknown characters become "?"."""
    if text.isascii():
        return text
    text = _SUPERSCRIPTS.sub(lambda match: "^" + match[0], _AFTER_DELTA.sub(" ", text))
    return "".join(_transliterate_character(character) for character in text)


def _escape_character(character: str) -> str:
    if character in "\t\n":
        return " "
    return ascii(character)[1:-1] if unicodedata.category(character) in _UNPRINTABLE_CATEGORIES else character


def _transliterate_character(character: str) -> str:
    if character.isascii():
        return character
    if character in _TRANSLITERATIONS:
        return _TRANSLITERATIONS[character]
    if unicodedata.combining(character):
        return ""
    decomposed = unicodedata.normalize("NFKD", character)
    if decomposed != character:
        return "".join(_transliterate_character(part) for part in decomposed)
    name = unicodedata.name(character, "").split()
    if name[:1] == ["GREEK"]:
        return name[-1].capitalize() if character.isupper() else name[-1].lower()
    return "?"
