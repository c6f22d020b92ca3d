from ptxlab import device_function

SIGNATURE = "float32(CPointer(float32), int32)"


@device_function(SIGNATURE, abi="numba", name="peak_status")
@device_function(SIGNATURE, abi="c", name="peak_c")
def peak(values, count):
    best = values[0]
    for k in range(1, count):
        if values[k] > best:
            best = values[k]
    return best
