# shellcheck shell=bash disable=SC2016 # jq has variables of its own
# Data races that fail no check get a warning, and whatever may be an atomic gets none.

UNNOTICED=$PROGRAMS/unnoticed
LOCK_FREE=$ROOT/tests/correct/lock_free.c

# warns REGEX COMMAND...: with `strict`, the hunt ends at a warning whose summary matches.
warns() {
    needs_instruction_pauses
    jostle 1 hunt --strict --time 1m -- "${@:2}"
    holds ".cells[0] | .verdict == \"fail\" and .findings == [] and .failed == 0 and
        (.warnings[0] | .kind == \"data-race\" and (.summary | test(\"$1\")))"
}

# is_silent COMPILER FLAG...: no case of ./subject gets a warning, though its conflicts are tried.
is_silent() {
    needs_instruction_pauses
    need "$1"
    "$@" -pthread -D_GNU_SOURCE -o subject
    ./subject | jq -Rn '{format: 1, scenarios: [{name: "a", command: ["./subject", "{variant}"],
        variants: ([inputs | {(.): {}}] | add)}]}' >scenarios.json
    jostle 0 run --strict --trials 150 --time 1m
    holds 'all(.cells[]; .verdict == "pass" and .warnings == []) and
        ([.cells[].coverage.conflicts.tried] | add) >= (.cells | length)'
}

test_a_race_passes_with_a_warning_that_has_the_variable_and_both_stacks() {
    needs_instruction_pauses
    jostle 0 hunt --trials 100 -- "$UNNOTICED" read
    holds '.cells[0] | .verdict == "pass" and .trials == 100 and (.warnings | length) == 1'
    holds '.cells[0].warnings[0] | .kind == "data-race" and .count > 0 and
        [.other_stacks[].title] ==
            ["thread 1 is about to write `level`", "thread 2 is about to read `level`"] and
        [.other_stacks[].frames[:2][].function] == ["set_level", "configure", "use_level", "serve"]'
    shows stdout '^data-race warning: two threads at `level`'
    for report in junit.xml summary.md report.html; do shows "out/$report" 'two threads at'; done
}

test_each_kind_of_race_is_named() {
    warns '`hits` in count_hit' "$UNNOTICED" counter
    warns '`level`, in set_level .* test_level' "$UNNOTICED" condition
    warns '`level`, in set_level_locked .* use_level' "$UNNOTICED" half_locked
    warns '`which->size` in resize' "$UNNOTICED" member
    warns '`job->(started|seen)`' "$UNNOTICED" bit_fields
    warns 'append' "$UNNOTICED" vector
    warns '`title.* in set_title' "$UNNOTICED" copy
    warns '`title.* in format_title' "$UNNOTICED" format
    warns '`title.* in format_title .* measure_title' "$UNNOTICED" string
    holds '.cells[0].warnings[0].cause[1] | test("about to read it")'
    warns 'static state of `gmtime`' "$UNNOTICED" libc
    warns 'descriptor [0-9]+, in close_output .* write_output' "$UNNOTICED" descriptor
}

test_both_compilers_builds_are_understood_with_and_without_optimisation() {
    local build
    need clang++
    for build in 'g++ -O0' 'clang++ -O0' 'clang++ -O2'; do
        $build -g -pthread "$ROOT/tests/programs/unnoticed.cpp" -o subject
        warns '`level`, in set_level .* use_level' ./subject read
        warns '`which->size`' ./subject member
    done
}

test_without_debug_information_only_the_instruction_can_tell() {
    g++ -O2 -pthread "$ROOT/tests/programs/unnoticed.cpp" -o subject
    warns '`hits` in count_hit' ./subject counter
    holds '.cells[0].warnings[0].cause[2] | test("no lock prefix")'
    warns '`mean` in set_mean' ./subject float
    warns 'append' ./subject vector
    jostle 0 hunt --strict --trials 100 -- ./subject read
    holds '.cells[0] | .warnings == [] and .coverage.conflicts.tried > 0'
}

test_a_source_file_that_changed_since_the_build_is_not_believed() {
    cp "$ROOT/tests/programs/unnoticed.cpp" subject.cpp
    g++ -O2 -g -pthread subject.cpp -o subject
    warns '`level`' ./subject read
    touch -d '1 minute' subject.cpp
    jostle 0 hunt --strict --trials 100 -- ./subject read
    holds '.cells[0] | .warnings == [] and .coverage.conflicts.tried > 0'
}

test_a_warning_replays_and_can_be_accepted() {
    local id
    warns '`hits`' "$UNNOTICED" counter
    id=$(jq -r '.cells[0].warnings[0].id' out/result.json)
    cp "out/$(jq -r '.cells[0].warnings[0].recipe' out/result.json)" recipe.json
    jostle 1 replay --strict recipe.json
    holds ".cells[0] | .failed == 0 and [.warnings[].id] == [\"$id\"]"
    jostle 0 hunt --strict --accept "$id" --trials 100 -- "$UNNOTICED" counter
    holds '.cells[0] | .verdict == "pass" and [.warnings[].accepted] == [true]'
}

test_a_race_that_causes_a_finding_is_told_once() {
    needs_instruction_pauses
    jostle 1 hunt --keep-going --trials 200 -- "$PROGRAMS/increment"
    holds '.cells[0] | .findings != [] and .warnings == []'
}

test_lock_free_code_from_gcc_gets_no_warning() {
    is_silent gcc -O0 -g "$LOCK_FREE"
    is_silent gcc -O2 -gdwarf-4 "$LOCK_FREE"
    is_silent gcc -O3 -g "$LOCK_FREE"
}

test_lock_free_code_from_clang_gets_no_warning() {
    is_silent clang -O0 -g "$LOCK_FREE"
    is_silent clang -O1 -g "$LOCK_FREE"
    is_silent clang -O3 -g "$LOCK_FREE"
}

test_stripped_lock_free_code_gets_no_warning() {
    is_silent gcc -O2 -s "$LOCK_FREE"
    is_silent clang -O2 -s "$LOCK_FREE"
}

test_the_standard_librarys_own_races_get_no_warning() {
    local source=$ROOT/tests/correct/standard.cpp
    is_silent g++ -O2 -g "$source"
    is_silent g++ -O2 -static-libstdc++ "$source"
    is_silent g++ -O2 -s -static-libstdc++ "$source"
}

# LLVM makes one unlocked addition of this, and an older rustc does not sign its work.
test_relaxed_atomics_in_rust_get_no_warning() {
    needs_instruction_pauses
    need rustc
    cat >lossy.rs <<'END'
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
static HITS: AtomicU64 = AtomicU64::new(0);
#[inline(never)]
fn count() { HITS.store(HITS.load(Relaxed) + 1, Relaxed) }
fn main() {
    let other = std::thread::spawn(count);
    count();
    other.join().unwrap();
    assert!(HITS.load(Relaxed) > 0);
}
END
    rustc -O -C strip=debuginfo lossy.rs
    printf 'GCC: (GNU) 12.2.0\0' >notes
    objcopy --remove-section .comment --add-section .comment=notes lossy
    jostle 0 hunt --strict --trials 300 --time 1m -- ./lossy
    holds '.cells[0] | .warnings == [] and .coverage.conflicts.tried > 0'
}
