# make          set up, then run the default study and print its table
# make test     set up, with two browsers, then lint, type-check and test
# make env      only the set-up [ENVIRONMENT=environment-pinned.yml]
# make gcc      build a standalone nvptx-none GCC [SOURCE=tree|tarball|URL] [PATCHES="a.patch ..."] [NAME=toolchain]
# make studies  build the published studies into results/, or one with `make study-NAME`; most need `make gcc`
# make measure  test the GPU, then time the published studies [BUDGET=seconds] [OPTIONS="--replace"]
# make results  bring results/ into the reports, figures, notebooks and README
# make pin      write the exact versions in .conda/ to environment-pinned.yml

BIN := .conda/bin
ENVIRONMENT = environment.yml
# Set here so that variables of the same names in the user's shell are not taken for arguments.
SOURCE =
PATCHES =
NAME = gcc-standalone
BUDGET =
OPTIONS =

.PHONY: default env test studies measure results gcc pin

default: env
	$(BIN)/ptxlab run --study default -o out/default

env:
	@bash scripts/setup.sh "$(ENVIRONMENT)"

test:
	@bash scripts/setup.sh "$(ENVIRONMENT)" browsers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy & $(BIN)/pytest -n 2 --dist worksteal; tests=$$?; wait $$! && exit $$tests

studies: env
	$(BIN)/python scripts/study.py

study-%: env
	$(BIN)/python scripts/study.py $*

results: env
	$(BIN)/python scripts/results.py

# A machine with a GPU needs no compilers, so this does without the set-up where there is none.
measure: PYTHON = $(firstword $(wildcard $(BIN)/python) python3)
measure: TIMED = $(patsubst %/ptxlab.json,%,$(shell grep -l '"measure": true' results/*/ptxlab.json))
measure:
	@$(PYTHON) -m ptxlab.gpu
	$(PYTHON) -m pytest -q -m gpu
	$(PYTHON) -m ptxlab measure $(filter %/aggregates,$(TIMED)) $(filter-out %/aggregates,$(TIMED)) \
		$(if $(BUDGET),--budget $(BUDGET)) $(OPTIONS)

gcc: env
	@$(BIN)/python scripts/build_gcc.py $(if $(SOURCE),"$(SOURCE)") --name "$(NAME)" --patch $(PATCHES)

pin: env
	$(BIN)/python scripts/pin_environment.py > environment-pinned.yml
