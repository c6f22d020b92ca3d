/* The host's C library takes any compiler that is not its own to have 32-bit words. */
#define __WORDSIZE 64
#define __WORDSIZE_TIME64_COMPAT32 1
#define __SYSCALL_WORDSIZE 64
