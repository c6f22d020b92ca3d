from ptxlab import device_function

SIGNATURE = "float32(float32, float32, float32)"


@device_function(SIGNATURE, abi="numba", name="mix_status")
@device_function(SIGNATURE, abi="c", name="mix_c")
def mix(a, b, t):
    return a + (b - a) * t
