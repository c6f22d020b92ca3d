"""What a launch remembers of global and shared memory, page by page as it is touched."""

from __future__ import annotations

from ptxlab.cpu.engine.code import Region, Space
from ptxlab.cpu.engine.state import PAGE, SECTOR, Block, Cell, Machine, Page, give_back, take, take_zeros
from ptxlab.cpu.native.primitives import copy, ones
from ptxlab.cpu.native.records import NOTHING, WORD, Words, size_of

# When the cells of global memory have grown to this, they are all forgotten. Races that lie so far apart
# are missed, and none is made up.
MOST_CELL_BYTES = 128 << 20


def page_at(m: Machine, region: Region, offset: int) -> Page:
    """`offset` counts through the copies of all the batch's blocks."""
    if region.launch != m.launch:
        extent = region.size + region.stride * m.block_count  # the first batch is the largest
        region.launch, region.pages = m.launch, Words(take_zeros(m, WORD * (extent // PAGE + 1)))
    entry = Words(region.pages.address + WORD * (offset // PAGE))
    if not entry[0]:
        entry[0] = take_zeros(m, size_of(Page))
        page = Page(entry[0])
        page.entry = entry
        if region.space == Space.SHARED:
            page.next, m.shared_pages = m.shared_pages, page
        else:
            page.next, m.pages = m.pages, page
    return Page(entry[0])


def refine(m: Machine, page: Page, grain: int, space: int) -> None:
    """Give a page cells for an access that is narrower than any before it."""
    coarse, size = page.cells, size_of(Cell) * (PAGE >> grain)
    page.cells = Cell(take(m, size) if coarse else take_zeros(m, size))
    if coarse:
        for index in range(PAGE >> grain):
            copy(
                page.cells.after(index).address,
                coarse.after(index >> page.grain - grain).address,
                size_of(Cell),
            )
        give_back(m, coarse.address)
        size -= size_of(Cell) * (PAGE >> page.grain)
    page.grain = grain
    if space != Space.SHARED:
        m.cell_bytes += size


def note_sector(page: Page, offset: int, block: Block, reads: bool, writes: bool) -> None:
    sector = offset % PAGE // SECTOR
    page.read |= reads << sector
    page.written |= writes << sector
    page.inner_read |= (reads & block.inner) << sector
    page.inner_written |= (writes & block.inner) << sector
    if not page.blocks[sector]:
        page.blocks[sector] = block.number + 1
    elif page.blocks[sector] != block.number + 1:
        page.crowded |= 1 << sector


def forget_cells(m: Machine) -> None:
    page, m.cell_bytes = m.pages, 0
    while page:
        if page.cells:
            give_back(m, page.cells.address)
            page.cells = NOTHING
        page = page.next


def forget_shared_memory(m: Machine) -> None:
    while m.shared_pages:
        page = m.shared_pages
        m.shared_pages, page.entry[0] = page.next, 0
        if page.cells:
            give_back(m, page.cells.address)
        give_back(m, page.address)


def count_sectors(m: Machine) -> None:
    page, sectors = m.pages, m.sectors
    while page:
        sectors[0] += ones(page.read)
        sectors[1] += ones(page.written)
        sectors[2] += ones(page.inner_read)
        sectors[3] += ones(page.inner_written)
        sectors[4] += ones(page.inner_read & page.crowded)
        sectors[5] += ones(page.inner_written & page.crowded)
        page = page.next
