from ptxlab.cli import main

main()
