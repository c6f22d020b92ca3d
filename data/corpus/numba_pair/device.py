from ptxlab import device_function

SIGNATURE = "UniTuple(float64, 2)(float64, float64, float64, float64)"


@device_function(SIGNATURE, abi="numba", name="turn_status")
@device_function(SIGNATURE, abi="c", name="turn_c")
def turn(x, y, c, s):
    return x * c - y * s, x * s + y * c
