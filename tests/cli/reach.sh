# shellcheck shell=bash disable=SC2016 # the trials' own shells expand what is quoted
# The runtime gets into the test however that is built and started, and does no harm where it cannot.

RACE=$PROGRAMS/race
AWKWARD=$PROGRAMS/awkward
SOURCES=$ROOT/tests/programs
WAYS=(vfork posix_spawn posix_spawnp system popen fexecve execveat execlp)

# reaches COMMAND...: the race in it is found, with a stack.
reaches() {
    finds 'any(.. | .function?; . == "give_up")' --no-shrink -- "$@"
}

# is_not_blamed TRIALS COMMAND...
is_not_blamed() {
    "$JOSTLE" hunt --out out --time 2m --trials "$1" -- "${@:2}" >stdout 2>stderr || true
    holds ".cells[0] | (.verdict == \"pass\" or .verdict == \"untested\") and .failed == 0
        and .trials >= $1"
}

# prints_as_alone COMMAND...: its output in a trial is what it prints without jostle.
prints_as_alone() {
    sh -c '"$@" >alone 2>&1' sh "$@"
    is_not_blamed 1 sh -c '"$@" >inside 2>&1' sh "$@"
    diff alone inside || die "the output differs under jostle: $*"
}

test_through_a_changed_environment() {
    needs_instruction_pauses
    printf '#! /bin/sh -e\n"%s"\n' "$RACE" >script && chmod +x script
    reaches env -i ./script
    reaches env -u JOSTLE_ARENA "$RACE"
    reaches sh -c 'LD_PRELOAD=libm.so.6 "$0"' "$RACE"
    for way in "${WAYS[@]}"; do
        reaches "$PROGRAMS/starter" "$way" "$RACE"
    done
}

test_a_child_sees_only_the_environment_that_it_was_given() {
    prints_as_alone env -i env
    prints_as_alone env -i A=1 LD_PRELOAD=libm.so.6 ASAN_OPTIONS= B=2 env env
    for way in "${WAYS[@]}"; do
        prints_as_alone "$PROGRAMS/starter" "$way" /usr/bin/env
    done
    prints_as_alone "$PROGRAMS/starter" system "echo \"\$0\" \$# 'it'\\''s'"
    prints_as_alone env -i LD_PRELOAD=libm.so.6 grep -om1 'libm\.so' /proc/self/maps
}

test_a_static_child_is_given_nothing_that_it_could_not_hide() {
    echo 'extern char **environ; int main(void) { return *environ != 0; }' >empty.c
    cc -static empty.c -o static 2>/dev/null || skip "cannot link statically"
    is_not_blamed 3 env -i ./static
}

test_address_sanitizer_starts_in_a_changed_environment() {
    needs_instruction_pauses
    gcc -g -O2 -pthread -fsanitize=address "$SOURCES/race.c" -o checked 2>/dev/null ||
        skip "gcc has no AddressSanitizer"
    finds '.kind == "sanitizer"' --no-shrink -- env -i ASAN_OPTIONS=detect_leaks=0 ./checked
}

test_a_musl_program_is_not_given_the_runtime() {
    need musl-gcc
    musl-gcc -pthread -DFIXED "$SOURCES/race.c" -o musl
    printf '#!%s/musl\n' "$PWD" >script && chmod +x script
    is_not_blamed 3 ./musl
    is_not_blamed 3 ./script
    is_not_blamed 3 env "PATH=/missing:$PWD" musl
    is_not_blamed 3 sh -c 'LD_PRELOAD=:$LD_PRELOAD /lib/ld-musl-*.so.1 ./musl'
}

test_a_32_bit_loader_has_nothing_to_complain_of() {
    /lib/ld-linux.so.2 --version >/dev/null 2>&1 || skip "32-bit programs do not run here"
    prints_as_alone /lib32/libc.so.6
}

# Builds race.c with the given flags, as ./race.
build_race() {
    cc -O2 -g -pthread "$@" "$SOURCES/race.c" -o race
}

# replays COMMAND...: the race is found at an instruction, and its recipe brings it back.
replays() {
    needs_instruction_pauses
    finds '.signal == "SIGSEGV" and .pauses != []' -- "$@"
    cp out/result.json found.json
    cp out/recipes/*.json recipe.json
    jostle 1 replay recipe.json
    holds '.cells[0] | .failed * 2 > .trials and all(.pauses[]; .found)'
}

crashed_in() {
    holds ".cells[0].findings[0].stack[0] | .function == \"$1\" and .module == \"$2\"" found.json
}

test_through_the_loader() {
    build_race
    replays "$(readelf -l race | sed -n 's/.*interpreter: \(.*\)]/\1/p')" ./race
    crashed_in give_up race
}

test_in_a_second_executable_segment() {
    build_race -c -ffunction-sections
    objcopy --rename-section .text.transfer=.far race race.o
    cc -pthread -Wl,--section-start=.far=0x800000 race.o -o race
    (($(readelf -lW race | grep -c 'LOAD.* R E') > 1)) || die "the code is in one segment"
    replays ./race
    crashed_in give_up race
}

test_with_program_headers_that_were_moved() {
    cp "$RACE.so" moved.so
    python3 "$SOURCES/move_headers.py" moved.so
    replays "$PROGRAMS/habits" "plugin=$PWD/moved.so"
    crashed_in give_up moved.so
}

test_valgrind_is_paused_only_at_calls() {
    need valgrind
    build_race -DFIXED
    is_not_blamed 4 valgrind -q --tool=none ./race
}

test_with_asynchronous_cancellation() {
    build_race -DCANCELLABLE
    replays ./race
    crashed_in give_up race
    is_not_blamed 100 "$AWKWARD" cancel
    holds '.cells[0].perturbed > 0'
}

# notices TRIALS COMMAND...: leaves in ./facts a line for each trial, whatever the verdict is.
notices() {
    rm -f facts
    "$JOSTLE" hunt --out out --time 2m --no-shrink --trials "$1" -- "$PROGRAMS/facts" "${@:2}" \
        >stdout 2>stderr || true
}

test_a_fault_of_the_runtime_is_not_logged_as_a_crash() {
    needs_instruction_pauses
    "$AWKWARD" false_frame
    notices 10 "$AWKWARD" false_frame
    shows facts FACT_OWN_FAULT
    lacks facts FACT_CRASHED
}

test_a_fault_inside_a_wrapper_stays_the_programs() {
    for deed in null_mutex wild_free overflow; do
        notices 10 "$AWKWARD" threads "$deed"
        shows facts FACT_CRASHED
        lacks facts FACT_OWN_FAULT
    done
}

test_a_probe_in_copied_code_is_no_finding() {
    needs_instruction_pauses
    is_not_blamed 20 "$AWKWARD" copied_code
}

test_lifted_probes_are_recorded() {
    needs_instruction_pauses
    notices 10 "$AWKWARD" threads
    lacks facts FACT_RETIRED
    notices 10 "$AWKWARD" raw_mask threads
    shows facts FACT_RETIRED
    notices 10 "$AWKWARD" threads raw_mask
    shows facts FACT_RETIRED
}

test_a_full_table_of_modules_is_recorded() {
    echo 'int nothing;' >empty.c
    cc -shared -nostdlib empty.c -o empty.so
    tee {1..1024}.so <empty.so >/dev/null
    notices 2 env "LD_PRELOAD=$(echo ./[0-9]*.so)" "$AWKWARD" threads
    shows facts FACT_PROBES_FULL
}

test_without_unwind_tables() {
    build_race -fno-asynchronous-unwind-tables
    replays ./race
    crashed_in give_up race
    strip race
    replays ./race
    holds '.cells[0].findings[0].stack[0].module == "race"' found.json
}

test_a_restartable_sequence_is_left_alone() {
    "$PROGRAMS/sequence" || skip "there are no restartable sequences here"
    is_not_blamed 100 "$PROGRAMS/sequence"
    notices 10 "$PROGRAMS/sequence"
    lacks facts FACT_RETIRED
    cc -O2 -pthread -DHIDDEN "$SOURCES/sequence.c" -o hidden
    is_not_blamed 3 ./hidden
    notices 3 ./hidden
    shows facts FACT_RETIRED
    lacks facts FACT_CRASHED
}

test_waiting_for_a_process_outside_is_no_deadlock() {
    local outsider=(/usr/bin/python3 -IS "$SOURCES/outsider.py")
    need /usr/bin/python3
    "${outsider[@]}" helper &
    # shellcheck disable=SC2064 # the helper's id is known now
    trap "kill $!" EXIT
    eventually test -S helper.socket
    for case in pipe socket eventfd received; do
        is_not_blamed 1 "${outsider[@]}" "$case"
    done
    # With an arena that it cannot find, the runtime sees nothing of the passing.
    is_not_blamed 1 env JOSTLE_ARENA=none "${outsider[@]}" closed
    finds '.kind == "deadlock"' --no-shrink --jobs 1 --trials 1 --timeout 1h -- \
        "${outsider[@]}" deadlock
}
