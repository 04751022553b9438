test-programs: $(addprefix $(BUILD)/tests/programs/,race.so placed.so)

$(BUILD)/tests/programs/two_cases: SUBJECT_LIBS := -lgtest_main -lgtest

$(BUILD)/tests/programs/%.so: tests/programs/%.c
	@mkdir -p $(@D)
	@$(CC) $(SUBJECT_FLAGS) -shared -fPIC $< -o $@

$(BUILD)/tests/programs/facts: SUBJECT_FLAGS += -I.
$(BUILD)/tests/programs/facts: harness/runtime/protocol.h
# Cleanups then run only if cancellation can unwind from the very instruction that it strikes at.
$(BUILD)/tests/programs/awkward: SUBJECT_FLAGS += -fexceptions -fnon-call-exceptions
