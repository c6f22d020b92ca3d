"""`ptxlab bisect`: find where a row's status or one of its figures changes."""

import traceback
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ptxlab.errors import Error, UsageError, choose

# `git bisect run` would take the usual 2 for a bad commit. This status makes it stop.
WRONG_CALL = 128
_RELEASES, _COMMIT = "For releases", "For a commit"


def command(
    across: Annotated[
        str,
        Argument(
            metavar="releases|passes|sites|commit",
            help="Releases of clang, the compiler's own passes, the sites of ptxlab's passes, or one commit "
            "of your compiler's tree, as the command of `git bisect run`.",
        ),
    ],
    results: Annotated[Path, Argument(metavar="DIR", help="A results folder.")],
    row: Annotated[str, Argument(metavar="ROW", help="A row, such as modified/clang.")],
    metric: Annotated[
        str | None,
        Option(help="status, or a column of figures.", show_default="the status, or sass_instructions"),
    ] = None,
    least: Annotated[
        float | None, Option(help="The smallest change that counts.", show_default="a tenth of the range")
    ] = None,
    study: Annotated[str | None, Option(help="The study that defines the row's toolchain or passes.")] = None,
    first: Annotated[str | None, Option("--from", show_default="12", rich_help_panel=_RELEASES)] = None,
    last: Annotated[str | None, Option("--to", show_default="22", rich_help_panel=_RELEASES)] = None,
    among: Annotated[
        str | None, Option(help="Toolchains in place of those, the oldest first.", rich_help_panel=_RELEASES)
    ] = None,
    compiler: Annotated[
        Path | None,
        Option(help="The program or build tree.", show_default="the row's", rich_help_panel=_COMMIT),
    ] = None,
    build: Annotated[
        str | None, Option(help="A shell command that builds it first.", rich_help_panel=_COMMIT)
    ] = None,
    bad: Annotated[
        str | None,
        Option(help="The statuses of a bad commit.", show_default="the row's", rich_help_panel=_COMMIT),
    ] = None,
    above: Annotated[float | None, Option(help="A larger figure is bad.", rich_help_panel=_COMMIT)] = None,
    below: Annotated[float | None, Option(help="A smaller figure is bad.", rich_help_panel=_COMMIT)] = None,
) -> None:
    """Find the release, the pass, the site or the commit at which a row's status or a figure changes."""
    from ptxlab.diagnose.bisect import ACROSS, bisect
    from ptxlab.diagnose.bisect.commits import Criterion, judge
    from ptxlab.diagnose.subject import Subject

    if choose("kind of bisection", across, [*ACROSS, "commit"]) != "commit":
        if any(option is not None for option in (compiler, build, bad, above, below)):
            raise UsageError("--compiler, --build, --bad, --above and --below are for `bisect commit`")
        found = bisect(
            across, results, row, metric=metric, least=least, first=first, last=last, among=among, study=study
        )
        found.show()
        raise typer.Exit(0 if found.changes else 1)
    if any(option is not None for option in (first, last, among, least)):
        raise UsageError("--from, --to, --among and --least mean nothing for one commit")
    try:
        subject = Subject.of(results, row, study=study)
        verdict, reason = judge(subject, Criterion.typed(subject, bad, metric, above, below), compiler, build)
    except Error:
        raise
    except Exception:  # Python would exit with 1, which blames the commit
        traceback.print_exc()
        raise typer.Exit(WRONG_CALL) from None
    typer.echo(f"{verdict.name.lower()}: {subject.name}: {reason}")
    raise typer.Exit(verdict)
