# make         set up, then run the default study and print its table
# make test    set up, then lint, type-check and test
# make env     only the set-up [ENVIRONMENT=environment-pinned.yml]
# make gcc     build a standalone nvptx-none GCC [SOURCE=tree|tarball|URL] [PATCHES="a.patch ..."] [NAME=toolchain]
# make pin     write the exact versions in .conda/ to environment-pinned.yml

BIN := .conda/bin
ENVIRONMENT = environment.yml
# Set here so that variables of the same names in the user's shell are not taken for arguments.
SOURCE =
PATCHES =
NAME = gcc-standalone

.PHONY: default env test gcc pin

default: env
	$(BIN)/ptxlab run --study default -o out/default

env:
	@bash scripts/setup.sh "$(ENVIRONMENT)"

test: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2

gcc: env
	@$(BIN)/python scripts/build_gcc.py $(if $(SOURCE),"$(SOURCE)") --name "$(NAME)" --patch $(PATCHES)

pin: env
	$(BIN)/python scripts/pin_environment.py > environment-pinned.yml
