import numpy as np

from ptxlab import Case


def case(n, rng):
    image, places, x = (rng.random(shape, dtype=np.float32) for shape in ((8, 8), (20, 2), 64))
    wide = np.pad(image, ((0, 0), (1, 1)), mode="edge")
    blurred = (0.25 * wide[:, :-2] + 0.5 * image + 0.25 * wide[:, 2:])[[0, *range(7)]]
    blur = {"in": image, "out": np.empty_like(image), "cols": 8}
    near = dict(
        d_locations=dict(lat=places[:, 0], lng=places[:, 1]),
        d_distances=np.empty(20, np.float32),
        numRecords=20,
        target=dict(lat=1, lng=2),
    )
    graph = dict(
        nodes=dict(starting=np.array([0, 1, 3]), no_of_edges=np.array([1, 2, 1])),
        edges=np.array([1, 0, 2, 2], np.int32),
        frontier=np.array([False, True, True]),
        cost=np.full(3, 9, np.int32),
        seen=np.zeros(1, np.uint32),
        count=3,
    )
    summed = {"in": x, "sums": np.empty(2, np.float32)}
    return [
        Case((8, 8), blur, dict(out=blurred), block=(8, 8), rtol=1e-5, kernel="blur_tile"),
        Case(20, near, dict(d_distances=np.hypot(*(places - [1, 2]).T)), rtol=1e-5, kernel="euclid"),
        Case(3, graph, dict(cost=[1, 9, 1], seen=6), kernel="expand"),
        Case(64, summed, dict(sums=x.reshape(2, 32).sum(1)), block=32, shared=128, rtol=1e-5, kernel="total"),
    ]
