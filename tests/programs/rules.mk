test-programs: $(addprefix $(BUILD)/tests/programs/,race.so placed.so)

$(BUILD)/tests/programs/two_cases: SUBJECT_LIBS := -lgtest_main -lgtest

$(BUILD)/tests/programs/%.so: tests/programs/%.c
	@mkdir -p $(@D)
	@$(CC) $(SUBJECT_FLAGS) -shared -fPIC $< -o $@
