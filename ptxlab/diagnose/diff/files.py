"""The diff of two PTX modules."""

from ptxlab.diagnose.diff import abi
from ptxlab.diagnose.diff.listing import ListingDiff, pair_functions, ptx_diff, sass_diff
from ptxlab.diagnose.diff.result import Change, Diff, changes, same_code_remark
from ptxlab.diagnose.inputs import Input, module_of, naming
from ptxlab.display.names import source_name
from ptxlab.errors import UsageError
from ptxlab.ptx import Module, ModuleMetrics


def diff_modules(old: Input, new: Input, sass: bool, arch: str | None, context: int | None) -> Diff:
    (before, old_label), (after, new_label) = module_of(old, "old"), module_of(new, "new")
    labels = old_label, new_label
    with naming(old_label):
        old_counts = ModuleMetrics(before).functions
    with naming(new_label):
        new_counts = ModuleMetrics(after).functions
    remarks, metrics = [], []
    for a, b in pair_functions(before.functions, after.functions):
        if a and b:
            metrics += changes(source_name(a.name), old_counts[a.name], new_counts[b.name])
        elif only := a or b:
            remarks.append(f"Only {labels[bool(b)]} defines {source_name(only.name)}.")
    if sass:
        said, figures, code = _machine_code((before, after), labels, arch, context)
        remarks, metrics = remarks + said, metrics + figures
    else:
        code = ptx_diff(before, after, context=context)
    return Diff(labels, remarks, metrics, abi.differences(before, after), "SASS" if sass else "PTX", code)


def _machine_code(
    modules: tuple[Module, Module], labels: tuple[str, str], arch: str | None, context: int | None
) -> tuple[list[str], list[Change], ListingDiff]:
    from ptxlab.toolchains.sass import assembler
    from ptxlab.toolchains.sass import listing as sass

    pairs = [(a.name, b.name) for a, b in pair_functions(modules[0].kernels, modules[1].kernels) if a and b]
    if not pairs:
        raise UsageError(f"only kernels have SASS, and {labels[0]} and {labels[1]} have no kernel in common")
    arch = (arch or assembler.default_arch(*modules)).lower()
    batch = []
    for module, label, names in zip(modules, labels, zip(*pairs, strict=True), strict=True):
        with naming(label):
            batch += assembler.assemble_kernels(str(module), names, arch)
    listings = sass.disassemble(batch, arch)
    columns = [
        vars(a.resources) | vars(sass.metrics(listing)) for a, listing in zip(batch, listings, strict=True)
    ]
    metrics, rows, count = [], [], len(pairs)
    for number, (name, _) in enumerate(pairs):
        metrics += changes(f"{source_name(name)}, {arch}", columns[number], columns[count + number])
        rows += [
            (f"// {source_name(name)}",) * 2,
            *sass_diff(listings[number], listings[count + number]).rows,
        ]
    hashes = [figures["sass_hash"] for figures in columns]
    return same_code_remark(hashes[:count], hashes[count:]), metrics, ListingDiff(rows, context=context)
