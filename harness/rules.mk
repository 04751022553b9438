# Only the x86-64 decoder uses Zydis.
ifeq ($(filter x86_64-%,$(shell $(CC) -dumpmachine)),)
DRIVER_LIBS := $(filter-out -lZydis,$(DRIVER_LIBS))
endif

FUZZ_SEEDS_eh_frame := tests/fuzz/seeds/eh_frame.bin
FUZZ_SEEDS_recipe := tests/fuzz/seeds/recipe.json

# The assembler embeds this, so the compiler's own list of dependencies lacks it.
$(call objects,harness/suite/pytest.c): harness/suite/pytest_plugin.py
