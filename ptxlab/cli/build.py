from ptxlab.cli._building import building

command = building(
    False, "Compile, rewrite, assemble and check benchmarks on the CPU: the first half of run."
)
