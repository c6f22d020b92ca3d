"""The sections of a cubin, which is a 64-bit ELF file."""

import hashlib
import struct

_NO_BITS = 8


def sections(cubin: bytes) -> dict[str, bytes]:
    (table,) = struct.unpack_from("<Q", cubin, 0x28)
    stride, count, names_index = struct.unpack_from("<HHH", cubin, 0x3A)
    headers = [struct.unpack_from("<IIQQQQ", cubin, table + stride * index) for index in range(count)]
    names = headers[names_index][4]
    return {
        cubin[names + name : cubin.index(b"\0", names + name)].decode(): cubin[offset : offset + size]
        for name, kind, _, _, offset, size in headers
        if kind != _NO_BITS
    }


def machine_code(cubin: bytes) -> dict[str, bytes]:
    """The sections that a GPU executes or reads as constants. Bank 0 is only room for the parameters."""
    return {
        name: data
        for name, data in sorted(sections(cubin).items())
        if name.startswith((".text.", ".nv.constant", ".nv.global.init"))
        and not name.startswith(".nv.constant0")
    }


def code_hash(parts: list[bytes]) -> str:
    return hashlib.sha256(b"".join(len(part).to_bytes(8) + part for part in parts)).hexdigest()[:16]
