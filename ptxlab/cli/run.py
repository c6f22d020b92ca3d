from ptxlab.cli.build import building

command = building(
    True, "Compile programs or kernels, check them, time them if there is a GPU, and compare them."
)
