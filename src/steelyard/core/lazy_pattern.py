"""Regular expressions that are compiled when they are first used.

One with a large class of letters takes milliseconds to compile, and most commands never use it.
"""

import re
from typing import cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> object:
        vars(self)[name] = found = getattr(re.compile(*self._source), name)
        return found


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Use it as `re.compile`."""
    return cast("re.Pattern[str]", _LazyPattern(pattern, flags))
