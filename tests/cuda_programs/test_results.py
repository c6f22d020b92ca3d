"""The parts that need no compiler: comparing memory, matching names and sorting flags."""

import numpy as np
import pytest

from ptxlab.benchmarks.programs import Model, ProgramSettings
from ptxlab.errors import Unsupported
from ptxlab.hosting.cudart.ledger import _samples
from ptxlab.hosting.cudart.trace import Seen, Use
from ptxlab.pipeline.programs.cuda.results import Produced
from ptxlab.signature import CType, Member
from ptxlab.toolchains.cuda_programs.flags import Flags
from ptxlab.toolchains.cuda_programs.table import matched
from ptxlab.toolchains.languages import Language

FLOAT, DOUBLE, INT = CType("float", 4), CType("float", 8), CType("int", 4)
PAIR = CType("struct", 8, members=(Member("x", FLOAT, 0), Member("y", FLOAT, 32)))
PADDED = CType("struct", 8, members=(Member("tag", CType("int", 1), 0), Member("x", FLOAT, 32)))


def produced(values, *types, changed=True, pointers=(), shapes=(), **settings):
    data = values.view(np.uint8)
    bits = np.packbits(np.broadcast_to(changed, values.shape).repeat(values.itemsize))
    uses, pointers = tuple(Use("p", each, 0) for each in types), np.array(pointers, np.int64).reshape(-1, 3)
    seen = Seen("copy 1", "allocation 1", 0, data, bits, pointers, uses, False)
    return Produced("", [seen], shapes, False, ProgramSettings((), Model.CUDA, **settings))


def differ(own, theirs, dtype, *types, **options):
    first, second = (produced(np.array(each, dtype), *types, **options) for each in (own, theirs))
    return first.difference(second)


@pytest.mark.parametrize("types", [(FLOAT,), (PAIR, FLOAT), (FLOAT, INT), ()])
def test_floats_may_differ_by_rounding_and_cancellation_whether_or_not_their_type_is_known(types):
    right = [1.0, 2.0, 3.0, 1e-7]
    assert not differ([1.00001, 2.0, 3.0, 0], right, np.float32, *types)
    assert differ([1.0, 2.01, 3.0, 1e-7], right, np.float32, *types)
    assert differ([1.0, np.nan, 3.0, 1e-7], right, np.float32, *types)


@pytest.mark.parametrize("types", [(INT,), ()])
def test_integers_must_be_equal(types):
    assert differ([100_001, 0], [100_000, 0], np.int32, *types)
    assert differ([-2, -1], [-3, -1], np.int32, *types)


def test_a_few_floats_may_be_further_off_than_all_may():
    right = np.ones(1000)
    assert not differ([1.004, *right[1:]], right, np.float32, FLOAT)
    assert differ([1.02, *right[1:]], right, np.float32, FLOAT)
    assert differ(1.001 * right, right, np.float32, FLOAT)


def test_doubles_are_held_closer_than_floats_unless_the_user_says_otherwise():
    assert not differ([1 + 1e-10], [1], np.float64, DOUBLE)
    assert differ([1 + 1e-6], [1], np.float64, DOUBLE, rtol=1e-4, atol=1e-6)
    assert not differ([1 + 1e-6], [1], np.float64, DOUBLE, rtol=1e-5)
    assert not differ([7], [8], np.int32, INT, atol=1)


def test_padding_and_what_no_kernel_wrote_do_not_count():
    assert not differ([0x7701, 0], [0x3301, 0], np.int32, PADDED)
    assert "p[0].tag is 2, expected 1" in differ([0x7702, 0], [0x3301, 0], np.int32, PADDED)
    assert not differ([1, 5], [1, 6], np.int32, INT, changed=[True, False])
    assert "change no memory" in produced(np.ones(2), DOUBLE, changed=False).idle


def test_pointers_compare_by_where_they_point():
    here = produced(np.array([0x7000]), pointers=[0, 2, 16])
    assert not here.difference(produced(np.array([0x9000]), pointers=[0, 2, 16]))
    assert here.difference(produced(np.array([0x9000]), pointers=[0, 2, 8]))


def test_other_pointers_must_be_null_in_both_or_in_neither():
    pointer = CType("pointer", 8, element=INT)
    assert not differ([0x7000, 0], [0x9000, 0], np.int64, pointer)
    assert "bool(p[1]) is True" in differ([0x7000, 8], [0x9000, 0], np.int64, pointer)


def test_copies_may_differ_in_size_only_where_the_program_chose_other_grids():
    grids = [(((blocks, 1, 1), (32, 1, 1)),) for blocks in (2, 3)]
    assert "no copy 1 of the same" in produced(np.ones(2)).difference(produced(np.ones(3)))
    assert not produced(np.ones(2), shapes=grids[0]).difference(produced(np.ones(3), shapes=grids[1]))


@pytest.mark.parametrize("size", [4097, 100_001, 1 << 30])
def test_samples_of_a_large_copy_lie_within_it_and_hold_both_ends(size):
    for allowed in (4096, 50_000, 1 << 24):
        samples = list(_samples(24, size, allowed))
        assert samples[0][0] == 24 and max(map(sum, samples)) == sum(samples[-1]) == 24 + size
        assert sum(length for _, length in samples) <= allowed + 64


def test_lambdas_match_by_their_order_and_suffixes_do_not_count():
    def kernel(parameter, number):
        return f"_Z1kIZ1fvEUl{parameter}E{number}_EvT_"

    host = [kernel("l", "0"), kernel("i", ""), kernel("l", ""), "_ZL1v"]
    device = [kernel("l", "1"), kernel("i", ""), kernel("l", "0"), "_ZL1v$lto_priv$0"]
    assert matched(host, device) == dict(zip(host, device, strict=True))


def test_flags_go_to_the_tools_that_need_them():
    flags = Flags.sort(
        ["-Iinc", "-arch", "sm_70", "-Xcompiler=-Wall,-fopenmp", "--std", "c++14", "-lz", "-lcudart"]
    )
    assert flags.for_device("src/a.cu") == ("-I../inc", "-std=c++14")
    assert (flags.for_host(Language.C), flags.linker) == (["-Iinc", "-Wall"], ["-lz"])
    with pytest.raises(Unsupported, match="--use_fast_math is nvcc's own"):
        Flags.sort(["--use_fast_math"])
