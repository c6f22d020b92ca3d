/* Read last before a CUDA file that is compiled for the host. */
#pragma GCC system_header

/* The host does need <iostream>'s constructor. */
#undef __ioinit

/* std::exp and its kin have been sent to the device's library. Here that is the host's own. */
#undef PTXLAB_ROUTINE
#define PTXLAB_ROUTINE(result, name, parameters, arguments, attributes, how) \
    extern "C" inline PTXLAB_ANYWHERE result libm_##name parameters noexcept { return ::name arguments; }
#include "../../libm/common.h"

/* The runtime knows the host's copy of a managed variable by its section, and keeps it in step with the device's. */
#undef __managed__
#define __managed__ __attribute__((device, section("ptxlab_managed")))
extern "C" {
extern char __start_ptxlab_managed[] __attribute__((weak)), __stop_ptxlab_managed[] __attribute__((weak));
cudaError_t cudaPtxlabManage(void *start, void *stop);
}
static __attribute__((constructor)) void ptxlab_manage()
{
    if (__start_ptxlab_managed) cudaPtxlabManage(__start_ptxlab_managed, __stop_ptxlab_managed);
}
