"""The parts of a line that MIOpen logs: `[host thread] MIOpen(HIP) [elapsed] (date): Level [where] text`."""

import re
from typing import NamedTuple

PREFIX = re.compile(r"MIOpen(?:\((?:HIP|OpenCL)\))? *(?:\d+\.\d+)?(?: \([\d:.TZ-]+\))?:|MIOpen (?=Error:)")
_LEVEL = re.compile(r"\s*(?:\S+ )??(Fatal|Error|Warning|Info2?|Trace|Command)(?=:| \[)")
# What launchers and MIOPEN_ENABLE_LOGGING_MPMT put before a line: [rank3], [1,3]<stderr>, "3: " or "host 1234 ".
_WRITER = re.compile(r"\[[A-Za-z]*[\d,]+\]|pid=\d+|^ *\d+: |(?:^|\s)\d+ $")


class LogLine(NamedTuple):
    """One log line, or one process's part of a line that several processes wrote."""

    line: int
    writer: str  # the process or thread, where the log tells them apart
    level: str | None  # empty within an API trace; None if the line is not MIOpen's
    text: str  # the message, starting at its level


def writer_of(before: str) -> str:
    """Returns the tag of the process or thread that wrote a line, from the text before MIOpen's prefix."""
    return "".join(_WRITER.findall(before[:200])) if before else ""


def logged_in(number: int, line: str) -> list[LogLine]:
    """Returns the MIOpen messages in a line: none in another program's line, several if processes interleaved."""
    before, *texts = PREFIX.split(line)
    found = []
    for text in texts:
        level = _LEVEL.match(text)
        found.append(
            LogLine(
                number, writer_of(before), level[1] if level else "", text[level.start(1) if level else 0 :].strip()
            )
        )
    return found
