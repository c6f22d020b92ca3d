"""Ways of taking an address apart and putting it together again, as C functions from integer to integer."""

# `expose` makes the compiler forget where a pointer comes from and goes to, and hides nothing in its PTX.
PRELUDE = """#if defined __NVPTX__ || defined __CUDA_ARCH__
#define expose(p) __asm__ volatile("" : "+l"(p) : : "memory")
#else
#define expose(p) __asm__ volatile("" : "+r"(p) : : "memory")
#endif"""

_BYTE = "static NOINLINE uint64_t byte_of(uint64_t p, int j) { return p >> 8 * j & 255; }"
_NIBBLES = "static const volatile uint8_t nibbles[16] = {0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15};"
_PAIR = """struct Pair { uint32_t high, low; };
static NOINLINE struct Pair split(uint64_t p) {
  struct Pair s = {(uint32_t)(p >> 20), (uint32_t)p & 0xfffff}; return s; }"""

# What must stand before the function, and its body. `n` is a number from 2^20 to 2^21 that is not constant.
DISGUISES = {
    "divided": ("", "volatile uint32_t high = p / n, low = p % n; return high * n + low;"),
    "halved": ("", "volatile uint32_t high = p >> 32, low = p; return high * 65536ull * 65536 + low;"),
    "shifted": ("", "volatile uint16_t a = p >> 32, b = p >> 16, c = p; uint64_t q = a;"
                    "q = (q << 16) + b; return (q << 16) + c;"),
    "bytewise": (_BYTE, "uint64_t q = 0; for (int j = 6; j--;) q = q * 256 + byte_of(p, j); return q;"),
    "masked": ("", "volatile uint64_t m = n; return (p & m) + (p & ~m);"),
    "xored": ("", "volatile uint64_t m = n; return p ^ m ^ m;"),
    "multiplied": ("", "volatile uint64_t three = 3; return p * three * 0xaaaaaaaaaaaaaaabull;"),
    "negated": ("", "volatile uint64_t m = n; uint64_t q = m - p; return m - q;"),
    "floated": ("", "volatile double one = 1; return (uint64_t)((double)p * one);"),
    "searched": ("", "uint64_t q = 0;"
                     "for (uint64_t b = 1ull << 47; b; b /= 2) if (p >= q + b) q += b; return q;"),
    "selected": ("", "uint64_t q = 0; for (int j = 48; j--;) q = p >> j & 1 ? q + q + 1 : q + q; return q;"),
    "tabled": (_NIBBLES, "uint64_t q = 0;"
                         "for (int j = 12; j--;) q = q * 16 + nibbles[p >> 4 * j & 15]; return q;"),
    "spilled": ("", "volatile union { uint64_t w; uint16_t h[4]; } u; u.w = p;"
                    "return (u.h[2] * 65536ull + u.h[1]) * 65536 + u.h[0];"),
    "returned": (_PAIR, "struct Pair s = split(p); return s.high * 1048576ull + s.low;"),
}  # fmt: skip


def definition(name, linkage="static NOINLINE"):
    before, body = DISGUISES[name]
    return f"{before}\n{linkage} uint64_t {name}(uint64_t p, uint64_t n) {{ {body} }}".strip()
