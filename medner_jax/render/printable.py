"""Making a user's text safe to print in a terminal."""

import re

# Control characters that could move the cursor, change the window title or reverse the text direction.
_COMMANDS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _COMMANDS.sub("\ufffd", text.replace("\r\n", "\n"))
