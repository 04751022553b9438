# `make lint` checks every source in the tree; `make -k lint` goes on after a finding.
LINT := $(BUILD)/lint
LINTED := $(sort $(shell find .ci $(filter-out build/ $(BUILD)/ jostle-out/,$(wildcard */)) -type f))
LINT_SOURCES := $(filter %.c %.cpp,$(LINTED))
LINT_HEADERS := $(filter %.h,$(LINTED))
LINT_PYTHON := $(filter %.py,$(LINTED))
LINT_SCRIPTS = $(filter %.sh %.bash,$(LINTED)) $(shell grep -lE '^.!/.*\b(ba)?sh$$' $(LINTED))

# Debian 12 has neither ruff nor actionlint.
LINT_TOOLS := $(LINT)/tools/bin
$(LINT_TOOLS)/ruff:
	@echo "FETCH ruff, mypy and actionlint"
	@micromamba create -q -y -p '$(abspath $(LINT))/tools' --override-channels -c conda-forge \
		ruff=0.16 mypy=2.3 actionlint=1.7 </dev/null

.PHONY: lint lint-layers lint-format lint-tidy lint-shell lint-python lint-workflow
lint: lint-layers lint-format lint-shell lint-python lint-workflow lint-tidy

lint-layers:
	@tests/lint/layers $(filter harness/% reports/% cmd/%,$(LINT_SOURCES) $(LINT_HEADERS))

lint-format:
	@clang-format --dry-run -Werror $(LINT_SOURCES) $(LINT_HEADERS)

lint-shell:
	@shellcheck $(sort $(LINT_SCRIPTS))

# Workloads import packages that only their own environments have.
lint-python: $(LINT_TOOLS)/ruff
	@$(LINT_TOOLS)/ruff check --quiet --no-cache $(LINT_PYTHON)
	@$(LINT_TOOLS)/mypy --no-error-summary --cache-dir=$(LINT)/mypy --ignore-missing-imports \
		--disallow-untyped-defs $(filter-out tests/%,$(LINT_PYTHON))

lint-workflow: $(LINT_TOOLS)/ruff
	@sed -n '/^# .github\/workflows/,/^```/{/^```/!p}' docs/nightly.md | \
		$(LINT_TOOLS)/actionlint -stdin-filename docs/nightly.md -

lint-tidy: $(LINT_SOURCES:%=$(LINT)/%.tidy)

tidy_flags.c := -std=gnu11 -DJOSTLE_VERSION='"$(VERSION)"' $(OLD_GLIBC)
tidy_flags.cpp := -std=c++17
$(LINT)/%.tidy: % $(LINT_HEADERS) $(filter %/.clang-tidy,$(LINTED)) .clang-tidy tests/lint/tidy
	@mkdir -p $(@D)
	@tests/lint/tidy $< $(tidy_flags$(suffix $<)) -D_GNU_SOURCE -I. -Iinclude
	@touch $@
