"""Publish what results/ holds: each study's report, the notebooks, the README's figures and the cost model.

It builds and times nothing but the tour's own kernel. Name parts to redo only those.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbclient
import nbformat
from traitlets.config import Config

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import ptxlab
from ptxlab.errors import UsageError, choose
from ptxlab.files import write_atomically
from ptxlab.model import calibration
from scripts.studies import compilers, model, proposals, readme
from scripts.studies.prose import OUTDATED

ROOT = Path(__file__).resolve().parent.parent


def published():
    """The studies. Folders further down, such as those in results/calibration, are none."""
    return {file.parent.name: ptxlab.load(file.parent) for file in sorted(ROOT.glob("results/*/ptxlab.json"))}


def executed(path):
    """The notebook with fresh outputs, and with nothing that differs from one run to the next."""
    notebook = nbformat.read(path, as_version=4)
    with TemporaryDirectory() as private:  # for the kernel's sockets, which then need no port
        config = Config({"KernelManager": {"transport": "ipc", "ip": f"{private}/kernel"}})
        nbclient.execute(notebook, path.parent, config=config, record_timing=False, store_widget_state=False)
    notebook.metadata.language_info = {"name": "python"}
    return notebook


def reports():
    for lab in published().values():
        yield ptxlab.report(lab, force=True).page


def publish(path, text):
    if OUTDATED in text:
        sentence = text.partition(OUTDATED)[2].strip().removeprefix("~~").partition("~~")[0][:200]
        raise UsageError(
            f"{path.name}: the results do not bear out a sentence; rewrite it in scripts/studies/: {sentence}"
        )
    write_atomically(path, text)
    return path


def notebooks():
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        yield publish(path, nbformat.writes(executed(path)) + "\n")


def front_page():
    labs, path = published(), ROOT / "README.md"
    text = path.read_text(encoding="utf-8-sig")
    yield publish(path, readme.rewritten(text, readme.parts(labs)))
    write_atomically(ROOT / readme.FIGURE, compilers.figure(labs["compilers"]).png())
    yield ROOT / readme.FIGURE
    ranking = proposals.page(labs["gcc-proposals"], labs["compilers"], labs["held-out"])
    yield publish(ROOT / proposals.PAGE, ranking)


def cost_model():
    """Fit ptxlab's own calibration to every timed row, and publish how well it does."""
    folders = sorted(file.parent for file in ROOT.glob("results/**/ptxlab.json"))
    found, page = model.validated(ptxlab.calibrate(folders, save=False)), ROOT / model.PAGE
    card = calibration.SHIPPED / calibration.file_name(found.calibration.card.name)
    found.calibration.save(card)
    write_atomically(ROOT / model.FIGURE, model.figure(found).png())
    write_atomically(page, readme.rewritten(page.read_text(encoding="utf-8-sig"), model.parts(found)))
    yield from (card, ROOT / model.FIGURE, page)


if __name__ == "__main__":
    steps = {"model": cost_model, "readme": front_page, "notebooks": notebooks, "reports": reports}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(steps))
    try:
        for part in [choose("part", name, steps) for name in parser.parse_args().parts] or steps:
            for written in steps[part]():
                print(f"{written.relative_to(ROOT)}: {written.stat().st_size / 1000:,.0f} kB", flush=True)
    except ptxlab.Error as error:
        parser.exit(2, f"{error}\n")
