"""Textual's input parser, without the key presses that carry Alt or a similar modifier."""

import re
from collections.abc import Iterable

from textual import events
from textual._xterm_parser import XTermParser
from textual.keys import Keys

_ESCAPE = "\x1b"
_SEQUENCE_INTRODUCERS = "[O"  # CSI and SS3
_UNBOUND_MODIFIERS = frozenset({"alt", "meta", "super", "hyper"})
# In the kitty protocol the base class discards the modifiers of a key that has text. Text that differs from the key
# code was composed, as by Option on macOS, and is kept.
_KITTY_ALT_WITH_OWN_TEXT = re.compile(r"\x1b\[(\d+);3;\1u")


class AltFilteringParser(XTermParser):
    """Most terminals send Alt+key as ESC followed by the key, which the base class often reports as the bare key."""

    _follows_escape = False

    def _sequence_to_key_events(self, sequence: str, alt: bool = False) -> Iterable[events.Key]:
        # The base class replays an unrecognized sequence, such as a repeating Alt+[, one character at a time.
        is_replayed_alt = alt or self._follows_escape or sequence == _ESCAPE
        self._follows_escape = sequence == _ESCAPE
        if is_replayed_alt:
            return []
        is_escape_prefixed = len(sequence) == 2 and sequence[1] not in _SEQUENCE_INTRODUCERS
        if is_escape_prefixed or _KITTY_ALT_WITH_OWN_TEXT.fullmatch(sequence):
            return [events.Key(Keys.Ignore, sequence)]
        return [
            event if _UNBOUND_MODIFIERS.isdisjoint(event.key.split("+")) else events.Key(Keys.Ignore, sequence)
            for event in super()._sequence_to_key_events(sequence)
        ]
