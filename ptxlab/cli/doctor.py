import typer


def command() -> None:
    """Show each tool, its version, the GPU, and the cure for what is missing."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from ptxlab.pipeline.doctor import findings

    table = Table("tool", "state", "version, or the cure", box=None, pad_edge=False, header_style="bold")
    table.columns[-1].overflow = "fold"
    found = findings()
    for finding in found:
        state, style = ("ok", "green") if finding.ok else ("missing", "red")
        if not finding.ok and not finding.needed:
            state, style = "optional", "yellow"
        table.add_row(Text(finding.name), Text(state, style), Text(finding.text))
    Console().print(table)
    if any(finding.needed and not finding.ok for finding in found):
        raise typer.Exit(1)
