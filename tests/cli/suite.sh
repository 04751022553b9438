# shellcheck shell=bash
# shellcheck disable=SC2016 # scripts in single quotes are for the shells that jostle starts
# jostle suite, and "tests" in a scenario. Tests note in $LOG that they ran, and with what.

export LOG=$PWD/log MAKEFLAGS=
PYTEST=(/usr/bin/python3 -m pytest)

# logged LINE...: the log has exactly these lines, in any order and however often.
logged() {
    diff -a <(printf '%s\n' "$@" | LC_ALL=C sort -u) <(LC_ALL=C sort -u "$LOG") ||
        die "the wrong tests ran"
    rm "$LOG"
}

# verdicts 'VERDICT...': of all cells, which are in the order of their tests' names.
verdicts() {
    holds "[.cells[].verdict] | join(\" \") == \"$1\""
}

# once STATUS ARG...: a suite of one plain trial for each test.
once() {
    jostle "$1" suite --trials 1 --perturb none "${@:2}"
}

# example NAME
example() {
    needs_instruction_pauses
    cp -r "$ROOT/examples/$1/." .
}

# finds_flaky TEST TEXT ARG...: a search of this test fails, and its finding has the text.
finds_flaky() {
    jostle 1 suite --time 2m --no-shrink --only "$1" "${@:3}"
    verdicts fail
    holds ".cells[0].findings[0] | tostring | contains(\"$2\")"
}

needs_gtest() {
    [[ -e /usr/include/gtest/gtest.h ]] || skip "GoogleTest is not installed"
}

needs_pytest() {
    /usr/bin/python3 -c 'import pytest' || skip 'python3-pytest is not installed'
}

test_the_gtest_example() {
    needs_gtest
    example gtest
    c++ -g queue_test.cpp -o queue_test -lgtest -lgtest_main -pthread
    once 0 -- ./queue_test '--gtest_filter=-*Workers*'
    verdicts 'skip pass'
    finds_flaky '*Workers*' 'Expected: true' -- ./queue_test
    holds '.cells[0].command == ["./queue_test", "--gtest_filter=Queue.TwoWorkersDrainIt"]'
}

test_the_ctest_example_and_its_recipe() {
    need cmake
    example ctest
    exits 0 cmake -B build -DCMAKE_BUILD_TYPE=Debug
    exits 0 cmake --build build
    once 0 -- ctest --test-dir build -R one
    verdicts pass
    jostle 1 suite --time 2m --only two_buyers -- ctest --test-dir build
    [[ ! -e build/stock.txt ]] || die "the fixture was not cleaned up"
    cp out/recipes/*.json recipe.json
    jostle 1 replay recipe.json
    holds '.cells[0].findings[0].message | contains("stock >= 0")'
    [[ ! -e build/stock.txt ]] || die "the replay did not clean up"
}

test_the_meson_example() {
    need meson
    example meson
    exits 0 meson setup build
    finds_flaky '*' 'visits == count' -- meson test -C build --suite threads
}

test_the_cargo_example() {
    need cargo
    example cargo
    export RUST_BACKTRACE=0
    once 0 -- cargo test --offline -- --skip unique
    verdicts 'skip pass'
    finds_flaky '*' 'left != right' -- cargo test --offline unique
}

test_the_pytest_example() {
    needs_pytest
    example pytest
    cc -g -shared -fPIC tickets.c -o libtickets.so
    finds_flaky '*' 'assert 1 != 1' --focus 'libtickets*' -- "${PYTEST[@]}" -k differ
}

test_gtest_runs_each_odd_name_alone() {
    needs_gtest
    cat >odd.cpp <<'EOF'
#include <gtest/gtest.h>
struct Noted : testing::Test {
    const char *name;
    explicit Noted(const char *name) : name(name) {}
    void TestBody() override { dprintf(3, "%s\n", name); }
};
TEST(Self, Skips) { GTEST_SKIP(); }
int main(int argc, char **argv) {
    testing::InitGoogleTest(&argc, argv);
    dup2(fileno(fopen(getenv("LOG"), "a")), 3);
    for (const char *name : {"a-b", "a_b", "a::b", "a*", "ab", "é \"\\u00e9", "\xff", "DISABLED_x"})
        testing::RegisterTest("S", name, nullptr, nullptr, "", 0, [=] { return new Noted(name); });
    return RUN_ALL_TESTS();
}
EOF
    c++ odd.cpp -o odd -lgtest -pthread
    once 0 -- ./odd '--gtest_filter=S.*-*_b:*ab'
    logged a-b a::b 'a*' 'é "\u00e9' $'\xff'
    once 0 -- ./odd --gtest_also_run_disabled_tests '--gtest_filter=*DIS*:Self.*'
    verdicts 'pass skip'
    logged DISABLED_x
    once 125 -- ./odd --gtest_filter=Nothing
    shows stderr 'no test is selected by: ./odd --gtest_filter=Nothing'
}

# ctest_project: takes the tests of a CMake project on standard input. `note` logs its arguments.
ctest_project() {
    need cmake
    mkdir sub
    printf '#!/bin/sh\necho "$*" >>"$LOG"\n' >note
    chmod +x note
    {
        echo 'cmake_minimum_required(VERSION 3.22)'
        echo 'project(p NONE)'
        echo 'enable_testing()'
        echo 'set(note ${CMAKE_SOURCE_DIR}/note)'
        cat
    } >CMakeLists.txt
    exits 0 cmake -B build
}

test_ctest_properties_are_honoured() {
    ctest_project <<'EOF'
add_test(NAME a_place COMMAND sh -c "${note} $A $B \${PWD##*/}"
    WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/sub)
set_tests_properties(a_place PROPERTIES ENVIRONMENT "A=1;B=2" LABELS good
    ENVIRONMENT_MODIFICATION "A=path_list_prepend:0;B=string_append:3")
add_test(NAME b_disabled COMMAND ${note} disabled)
set_tests_properties(b_disabled PROPERTIES DISABLED ON LABELS good)
add_test(NAME "c.(fails)*" COMMAND sh -c "${note} fails; exit 3")
set_tests_properties("c.(fails)*" PROPERTIES WILL_FAIL ON LABELS good)
add_test(NAME d_prints COMMAND sh -c "echo fine; exit 3")
set_tests_properties(d_prints PROPERTIES PASS_REGULAR_EXPRESSION fine LABELS good)
add_test(NAME cxfails COMMAND echo wrong)
set_tests_properties(cxfails PROPERTIES FAIL_REGULAR_EXPRESSION wrong)
add_test(NAME slow COMMAND sleep 5)
set_tests_properties(slow PROPERTIES TIMEOUT 0.2)
EOF
    once 0 -- ctest --test-dir build -L good -V
    verdicts 'pass skip pass pass'
    logged '0:1 23 sub' fails
    once 1 --no-shrink -- ctest --test-dir build -LE good
    holds '.cells[0].verdict != "pass" and .cells[1].findings[0].kind == "timeout"'
    once 125 -- ctest --test-dir build -R nothing
    shows stderr 'no test is selected'
}

test_ctest_fixtures_run_once_and_in_order() {
    ctest_project <<'EOF'
add_test(NAME stop COMMAND sh -c "kill $(cat pid) && ${note} stop")
add_test(NAME drop COMMAND ${note} drop)
add_test(NAME fill COMMAND ${note} fill)
add_test(NAME start COMMAND sh -c "sleep 100 >/dev/null 2>&1 & echo $! >pid; ${note} start")
add_test(NAME a COMMAND sh -c "kill -0 $(cat pid) && ${note} a")
add_test(NAME b COMMAND ${note} b)
add_test(NAME waits COMMAND sh -c "${note} waits; sleep 100")
add_test(NAME cracked COMMAND sh -c "echo no room; false")
add_test(NAME needs_cracked COMMAND true)
set_tests_properties(start PROPERTIES FIXTURES_SETUP server)
set_tests_properties(stop PROPERTIES FIXTURES_CLEANUP server)
set_tests_properties(fill PROPERTIES FIXTURES_SETUP table FIXTURES_REQUIRED server)
set_tests_properties(drop PROPERTIES FIXTURES_CLEANUP table FIXTURES_REQUIRED server)
set_tests_properties(a waits PROPERTIES FIXTURES_REQUIRED server)
set_tests_properties(b PROPERTIES FIXTURES_REQUIRED table)
set_tests_properties(cracked PROPERTIES FIXTURES_SETUP cracked)
set_tests_properties(needs_cracked PROPERTIES FIXTURES_REQUIRED cracked)
EOF
    once 125 -- ctest --test-dir build -E waits
    verdicts 'pass pass error'
    holds '.cells[2] | (.reason | contains("set-up")) and (.output | contains("no room"))'
    [[ $(uniq "$LOG" | xargs) == 'start a fill b drop stop' ]] || die "the order was: $(<"$LOG")"

    rm "$LOG"
    "$JOSTLE" suite --out out -- ctest --test-dir build -R waits >stdout 2>stderr &
    eventually grep -qs waits "$LOG"
    kill -TERM $!
    exits 143 wait $!
    logged start waits stop
}

test_meson_tests_get_what_meson_gives_them() {
    need meson
    mkdir sub
    cat >meson.build <<'EOF'
project('p')
sh = find_program('sh')
env = environment({'A': '1'})
env.prepend('OUTER', 'inner')
add_test_setup('usual', env: {'B': '2'}, exclude_suites: 'slow', is_default: true)
test('a place', sh, args: ['-c', 'echo $A $B $OUTER ${PWD##*/} >>"$LOG"'], env: env,
     workdir: meson.current_source_dir() / 'sub')
test('b*', sh, args: ['-c', 'echo should fail >>"$LOG"; exit 1'], should_fail: true)
test('b tap', sh, args: ['-c', 'echo 1..1; echo not ok 1'], protocol: 'tap')
test('c tap', sh, args: ['-c', 'echo "1..0 # SKIP"'], protocol: 'tap')
test('d status', sh, args: ['-c', 'exit 77'])
test('slow', sh, args: ['-c', 'echo slow >>"$LOG"'], suite: 'slow')
EOF
    exits 0 meson setup build
    OUTER=outer once 125 -- meson test -C build
    verdicts 'pass error pass skip skip'
    logged '1 2 inner:outer sub' 'should fail'
    once 125 -- meson test -C build --suite nothing
    shows stderr 'no test is selected'
}

test_cargo_tests_get_what_cargo_gives_them() {
    need cargo
    mkdir -p member/{src,tests}
    printf '[workspace]\nmembers = ["member"]\n' >Cargo.toml
    printf '%s\n' '[package]' 'name = "member"' 'version = "1.2.3"' '[[test]]' 'name = "plain"' \
        'harness = false' >member/Cargo.toml
    cat >member/src/lib.rs <<'EOF'
use std::{env, fs, io::Write};
pub fn note(text: &str) {
    let mut log = fs::File::options().append(true).create(true).open(env::var("LOG").unwrap());
    let (version, here) = (env::var("CARGO_PKG_VERSION").unwrap(), env::current_dir().unwrap());
    writeln!(log.as_mut().unwrap(), "{text} {version} {:?}", here.file_name().unwrap()).unwrap();
}
#[test] fn a() { note("a") }
#[test] fn ab() { note("ab") }
#[test] #[ignore] fn ignored() { note("ignored") }
EOF
    echo 'fn main() { member::note(&format!("plain {}", std::env::args().len())) }' \
        >member/tests/plain.rs
    export CARGO_TARGET_DIR=$PWD/elsewhere
    once 0 --only a --only '*/plain' -- cargo test --offline -p member
    logged 'a 1.2.3 "member"' 'plain 1 1.2.3 "member"'
    once 0 -- cargo test --offline --lib -- --ignored
    logged 'ignored 1.2.3 "member"'
    echo 'not rust' >>member/src/lib.rs
    once 125 -- cargo test --offline
    shows stderr 'not rust'
}

test_pytest_runs_each_odd_name_alone() {
    needs_pytest
    mkdir unit other
    printf '[pytest]\naddopts = -v\n' >pytest.ini
    echo 'def test_unit(): assert False' >other/test_other.py
    cat >unit/test_odd.py <<'EOF'
import os, pytest
@pytest.mark.parametrize("name", ["a::b [c] *", "-é", "left out"])
def test_name(name):
    print(name, file=open(os.environ["LOG"], "a", encoding="utf-8"))
@pytest.mark.skip(reason="not today")
def test_skipped(): pass
def test_skips_itself(): pytest.skip()
EOF
    once 0 -- "${PYTEST[@]}" --confcutdir unit unit -k 'not left'
    verdicts 'pass pass skip skip'
    holds '.cells[0].test == "unit/test_odd.py::test_name[-\\xe9]"'
    holds '.cells[2].reason == "not today"'
    logged 'a::b [c] *' -é
    once 125 -- "${PYTEST[@]}" -k nothing
    shows stderr 'no test is selected'
}

test_listed_names_are_never_code() {
    local names=('a b' "it's" '"; touch hacked; "' '$(touch hacked)' '*' -n '{test}' $'\xff\\')
    { printf '\xef\xbb\xbf' && printf '%s\r\n\r\n' "${names[@]}" 'a b'; } >names
    local script
    for script in 'printf "%s\n" {test}' 'printf "%s\n" "{test}"' "printf '%s\n' '{test}'" \
        'printf "%s\n" "$(printf %s {test})"'; do
        once 0 --list 'cat names | cat' -- bash -o pipefail -ec "$script >>\"\$LOG\""
        holds '.cells | length == 8'
        logged "${names[@]}"
    done
    once 0 --list 'cat names' -- 'NAME=<{test}>' sh -c 'printf "%s\n" "$NAME$0" >>"$LOG"' '{test}'
    shows "$LOG" "^<it's>it's\$"
    [[ ! -e hacked ]] || die "a name was run as code"
}

test_a_list_may_stand_in_a_tap_stream() {
    once 0 --list 'printf "%s\n" "# random seed" 1..1 /a/b' -- true '{test}'
    holds '[.cells[].command[1]] == ["/a/b"]'
    once 0 --list 'echo "# a name"' -- true '{test}'
    holds '[.cells[].command[1]] == ["# a name"]'
}

test_a_suite_that_cannot_be_listed_says_why() {
    printf '#!/bin/sh\ntouch ran\n' >unknown
    chmod +x unknown
    once 125 -- ./unknown
    shows stderr 'unknown is not a GoogleTest program.*--list'
    [[ ! -e ran ]] || die "an unknown program was run"
    once 125 --list 'echo a' -- true
    shows stderr 'has no \{test\}'
    once 125 --list 'seq 11 11; seq 22 22 >&2; exit 3' -- true '{test}'
    shows stderr 'listing of tests exited with status 3'
    [[ $(head -n 2 stderr | xargs) == '11 22' ]] || die "its output is not shown"
    once 125 --timeout 50ms --list 'seq 33 33; sleep 100' -- true '{test}'
    shows stderr '^33$'
    shows stderr 'did not end within 0.5 s'
    once 125 --list 'printf "a\0"' -- true '{test}'
    shows stderr 'NUL byte'
    once 125 --list 'seq 100001' -- true '{test}'
    shows stderr 'limit of 100000 cells'
    once 125 --list 'echo alpha' --only alpah -- true '{test}'
    shows stderr 'matches no test.*nearest name is alpha'
    [[ ! -e out ]] || die "a refusal left output"
}

test_a_scenario_expands_after_its_requirements_and_build() {
    cat >scenarios.json <<'EOF'
{"format": 1,
 "defaults": {"command": "true {test}", "trials": 1, "tests": {"list": ["cat", "names"]}},
 "scenarios": [
  {"name": "full", "command": "true {variant}{threads}{test}", "variants": {"v": {}, "w": {}},
   "threads": [1, 2], "placement": ["free", "single"],
   "build": ["sh", "-c", "echo built >>$LOG; printf 'b\\n[a]\\n' >names"]},
  {"name": "lacking", "requires": {"file": "absent"}, "build": "touch unwanted"},
  {"name": "unbuilt", "build": ["sh", "-c", "echo tried >>$LOG; echo no compiler; false"]}]}
EOF
    jostle 0 run --only full
    holds '[.cells[] | .command[1] + .placement] | length == 16 and (unique | length == 16)'
    [[ $(<"$LOG") == built ]] || die "the builds were: $(<"$LOG")"
    jostle 125 run --only '[a]' --placement free
    holds '[.cells[:4][].command[1]] == ["v1[a]", "v2[a]", "w1[a]", "w2[a]"]'
    verdicts 'pass pass pass pass skip error'
    holds '.cells[5].output | contains("no compiler")'
    [[ ! -e unwanted ]] || die "a scenario was built that lacks a requirement"
}

test_shards_agree_on_a_large_suite() {
    once 0 --shard 7/5000 --list 'seq -f %0200g 10000' -- true '{test}'
    holds '[.cells[].command[1] | tonumber] == [7, 5007] and .shard.cells == 10000'
    local hash
    hash=$(jq .shard.suite out/result.json)
    once 0 --shard 8/5000 --list 'seq -f %0200g 10000 | tac' -- true '{test}'
    holds "[.cells[].command[1] | tonumber] == [8, 5008] and .shard.suite == $hash"
    once 0 --shard 8/5000 --list 'seq -f %0200g 2 10001' -- true '{test}'
    holds ".shard.suite != $hash"
}

test_init_writes_a_suite() {
    exits 0 "$JOSTLE" init --list 'echo true | cat' -- '{test}'
    jostle 0 run --trials 1
    holds '[.cells[].command] == [["true"]]'
    rm scenarios.json
    need ctest
    exits 0 "$JOSTLE" init -- ctest -L quick
    holds '.scenarios[0].tests == "auto"' scenarios.json
}

test_a_test_that_skips_itself_is_no_pass() {
    once 0 --list 'printf "%s\n" "ok 1 /a # SKIP\n1..1" "ok 1 /a # SKIP\nok 2 /b\n1..2" 1..0\ \#' \
        -- printf '{test}\n'
    verdicts 'skip skip pass'
    ctest_project <<'EOF'
add_test(NAME a_status COMMAND sh -c "exit 5")
add_test(NAME b_output COMMAND echo "[ no GPU ]")
add_test(NAME c_anchored COMMAND echo "no GPU")
add_test(NAME d_passes COMMAND echo "GPU")
set_tests_properties(a_status PROPERTIES SKIP_RETURN_CODE 5)
set_tests_properties(b_output d_passes PROPERTIES SKIP_REGULAR_EXPRESSION "\\[ no GPU \\]")
set_tests_properties(c_anchored PROPERTIES SKIP_REGULAR_EXPRESSION "^no")
EOF
    once 0 -- ctest --test-dir build
    verdicts 'skip skip skip pass'
}
