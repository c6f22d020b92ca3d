from ptxlab.cli.build import building

command = building(
    True, "Build benchmarks in several variants, time them if there is a GPU, and compare them."
)
