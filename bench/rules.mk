# make bench BENCH='--seeds 3 --only "lazy*" search'; bench/run --help lists the options.
BENCH_SOURCES := $(wildcard $(addprefix bench/programs/*/*.,c cpp $(if $(shell command -v rustc),rs)))
BENCH_BUGGY := $(addprefix $(BUILD)/,$(basename $(BENCH_SOURCES)))
BENCH_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard bench/tools/*.c))

# Each program's header says how it is built.
bench_flags = $(shell sed -n 's|^[ /*]*flags: ||p' $<)
bench_fixed = $(if $(filter %.fixed,$@),$(1))
bench_native = $(SUBJECT_FLAGS) $(bench_flags) $(call bench_fixed,-DFIXED)
bench_compile.c = $(CC) $(bench_native)
bench_compile.cpp = $(CXX) -std=c++17 $(bench_native)
bench_compile.rs = MAKEFLAGS= rustc --edition 2021 -g $(bench_flags) $(call bench_fixed,--cfg fixed)

# rustc names its temporary files after the output's stem, so the twins must not be built at once.
define bench_program
$(BUILD)/$(basename $(1)).fixed: | $(BUILD)/$(basename $(1))
$(BUILD)/$(basename $(1)) $(BUILD)/$(basename $(1)).fixed: $(1) $(wildcard bench/programs/*.h)
	@mkdir -p $$(@D)
	@$$(bench_compile$(suffix $(1))) $$< -o $$@
endef
$(foreach source,$(BENCH_SOURCES),$(eval $(call bench_program,$(source))))

$(BENCH_TOOLS): $(BUILD)/%: %.c bench/tools/tiny_test.h bench/programs/testing.h
	@mkdir -p $(@D)
	@$(CC) $(SUBJECT_FLAGS) $< -o $@

# Beside jostle, where it finds the runtime.
TRACE_ALL := $(BUILD)/bin/trace-all $(BUILD)/bench/one_thread.so
$(BUILD)/bin/trace-all: $(call objects,bench/tracing/trace_all.c) $(LIBRARY)
	$(call link,$(DRIVER_FLAGS) $(DRIVER_LIBS))

$(BUILD)/bench/one_thread.so: bench/tracing/one_thread.c
	@mkdir -p $(@D)
	@$(CC) $(SUBJECT_FLAGS) -shared -fPIC $< -o $@

# The tests only build the hard programs, and run each twin once.
BENCH_HARD := $(filter $(BUILD)/bench/programs/hard%,$(BENCH_BUGGY))
test-programs: $(TRACE_ALL) $(BENCH_HARD) $(BENCH_HARD:=.fixed)

.PHONY: bench bench-quick bench-programs
bench-programs: $(BENCH_BUGGY) $(BENCH_BUGGY:=.fixed) $(BENCH_TOOLS) $(TRACE_ALL)

bench: all bench-programs
	@BUILD=$(BUILD) REAL='$(REAL)' bench/run $(BENCH)

bench-quick: all bench-programs
	@BUILD=$(BUILD) REAL='$(REAL)' bench/run --no-peers $(BENCH)
