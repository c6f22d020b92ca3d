/* For LD_PRELOAD: libstdc++'s std::random_device gives the same numbers on every run. */
unsigned random_device(void *self) __asm__("_ZNSt13random_device9_M_getvalEv");

unsigned random_device(void *self)
{
    static __thread unsigned long long state;
    state = state * 2862933555777941757u + 3037000493u;
    return (state >> 32) ^ state;
}
