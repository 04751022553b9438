# `make fuzz` builds each tests/fuzz/NAME.c with libFuzzer and runs it for FUZZ_SECONDS.
# FUZZ_SEEDS_NAME lists the files that it starts from; inputs that break it go to build/fuzz/.
FUZZ_SECONDS ?= 10
FUZZ_NAMES := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_RUNS := $(addprefix fuzz-run-,$(FUZZ_NAMES))
FUZZ_SEEDS_scenario := scenarios.json

.PHONY: fuzz $(FUZZ_RUNS)
fuzz:
	@$(MAKE) CC=clang BUILD=$(BUILD)/fuzz CFLAGS='-O1 -g' \
		SANITIZE=address,undefined,fuzzer-no-link $(FUZZ_RUNS)

$(addprefix $(BUILD)/tests/fuzz/,$(FUZZ_NAMES)): $(BUILD)/%: $(BUILD)/obj/%.o $(LIBRARY)
	$(call link,$(DRIVER_FLAGS) -fsanitize=fuzzer $(DRIVER_LIBS))

$(FUZZ_RUNS): fuzz-run-%: $(BUILD)/tests/fuzz/%
	@mkdir -p $<.corpus
	@$(if $(FUZZ_SEEDS_$*),cp $(FUZZ_SEEDS_$*) $<.corpus)
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -artifact_prefix=$(BUILD)/ $<.corpus
