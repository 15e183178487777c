"""Looks up the entry of known.toml that explains a log line."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_MOST_READ = 2000  # characters searched in each line; the words that identify a message come early


@dataclass(frozen=True)
class KnownMessage:
    kind: str
    pattern: str
    effect: str
    meaning: str
    remedy: str
    sources: list[str]
    of_layer: bool = True
    cues: tuple[str, ...] = ()
    find_mode: str | None = None
    explains: tuple[str, ...] = ()


@cache
def known_messages() -> list[tuple[re.Pattern[str], KnownMessage]]:
    entries = tomllib.loads(Path(__file__).with_name("known.toml").read_text(encoding="utf-8"))
    known = [
        KnownMessage(kind, **entry | {key: tuple(entry.get(key, ())) for key in ("cues", "explains")})
        for kind, entry in entries.items()
    ]
    return [(re.compile(message.pattern), message) for message in known]


@cache
def cues() -> tuple[str, ...]:
    """Returns the substrings that mark a line as a possible message even without MIOpen's prefix."""
    return tuple(cue for _, message in known_messages() for cue in message.cues)


def explained_by(kind: str) -> list[str]:
    """Returns the kinds of message that give the cause of this one, and so are shown in its place."""
    return [message.kind for _, message in known_messages() if kind in message.explains]


def recognise(line: str, find_mode: str | None = None) -> KnownMessage | None:
    for pattern, message in known_messages():
        if message.find_mode in (None, find_mode) and pattern.search(line, 0, _MOST_READ):
            return message
    return None


def advice(text: str, *, harmless_too: bool = False) -> str:
    """Returns the meaning and remedy of each known message in the text, to append to an error that quotes the text."""
    found = {each.kind: each for line in text.splitlines()[:1000] if (each := recognise(line))}
    wanted = [message for message in found.values() if harmless_too or message.effect != "harmless"]
    causes = [message for message in wanted if not found.keys() & explained_by(message.kind)]
    return "".join(f"\n  {message.meaning} {message.remedy}" for message in causes if message.meaning not in text)
