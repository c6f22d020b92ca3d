"""The syntax of the directives that declare nothing."""

import re

from ptxlab.ptx.syntax.scanner import IDENTIFIER, STRING

_LOCATION = r"\d+\s+\d+(?:[ \t]+\d+)?"
_DATUM = r"[-+]?[\w$%.]+(?:[ \t]*[-+][ \t]*[\w$%.]+)*"
_INTEGERS = r"(?:0[xX][0-9a-fA-F]+|\d+)(?:\s*,\s*(?:0[xX][0-9a-fA-F]+|\d+))*"


def _patterns(table: dict[str, str]) -> dict[str, re.Pattern[str]]:
    return {
        f".{name}": re.compile(rf"\s*({arguments})", re.ASCII)
        for group, arguments in table.items()
        for name in group.split()
    }


# The arguments of each directive, by where it may stand.
_ANYWHERE = {
    "pragma": rf"{STRING}(?:\s*,\s*{STRING})*\s*;",
    "file": rf"\d+(?:\s*{STRING})+(?:\s*,\s*\d+\s*,\s*\d+)?",
    "loc": rf"{_LOCATION}(?:\s*,\s*function_name\s+{_DATUM}\s*,\s*inlined_at\s+{_LOCATION})?",
    "target": r"\w+(?:\s*,\s*\w+)*",
}
IN_BODY = _patterns(_ANYWHERE)
IN_MODULE = IN_BODY | _patterns(
    {
        "version": r"\d{1,3}\.\d{1,3}\b",
        "address_size": r"(?:32|64)\b",
        "alias": rf"{IDENTIFIER}\s*,\s*{IDENTIFIER}\s*;",
    }
)
IN_HEADER = _patterns(
    {
        "maxntid reqntid minnctapersm maxnctapersm maxnreg reqnctapercluster maxclusterrank": _INTEGERS,
        "abi_preserve abi_preserve_control local_maxnreg": _INTEGERS,
        "noreturn explicitcluster blocksareclusters": "",
        "pragma": _ANYWHERE["pragma"],
    }
)
IN_SECTION = _patterns({"b8 b16 b32 b64": rf"{_DATUM}(?:\s*,\s*{_DATUM})*"})
