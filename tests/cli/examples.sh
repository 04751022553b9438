# shellcheck shell=bash
# The steps of docs/tutorial.md, and hunts through a whole runner, on copies of the examples.

copy_example() {
    needs_instruction_pauses
    cp -r "$ROOT/examples/$1/." .
}

# fails_with TEXT ARG...: a hunt fails, and its summary has the text.
fails_with() {
    finds ".summary | contains(\"$1\")" --no-shrink "${@:2}"
}

build_squares() {
    cc -g -pthread squares_test.c -o squares_test
}

test_the_tutorial_ends_in_a_fix_that_is_kept() {
    need patch
    copy_example tutorial
    build_squares
    jostle 1 hunt -- ./squares_test
    shows stdout 'SIGABRT in check_square'
    mkdir recipes
    cp out/recipes/squares_test-1.json recipes/
    jostle 1 replay recipes/squares_test-1.json
    jostle 1 run --time 1m

    mv squares_test squares_test_old
    patch -p1 <fix.patch
    build_squares
    jostle 0 compare --trials 100 ./squares_test_old ./squares_test
    jostle 0 run --trials 20
}

test_gtest_fails_alone_and_under_ctest() {
    need cmake
    [[ -e /usr/include/gtest/gtest.h ]] || skip "GoogleTest is not installed"
    copy_example gtest
    exits 0 cmake -B build -DCMAKE_BUILD_TYPE=Debug
    exits 0 cmake --build build
    fails_with 'Expected: true' -- build/queue_test --gtest_filter=Queue.TwoWorkersDrainIt
    shows stdout 'queue_test.cpp:[0-9]+: Failure'
    fails_with 'Expected: true' -- ctest --test-dir build -R queue --output-on-failure
}

test_the_pytest_example_fails_as_a_script() {
    /usr/bin/python3 -c 'import pytest' || skip 'python3-pytest is not installed'
    copy_example pytest
    cc -g -shared -fPIC tickets.c -o libtickets.so
    exits 0 /usr/bin/python3 -m pytest -q --collect-only test_tickets.py::test_tickets_differ
    fails_with AssertionError --focus 'libtickets*' -- /usr/bin/python3 test_tickets.py
}

test_the_server_example_fails_in_its_server() {
    copy_example server
    jostle 1 run --time 2m
    holds '.cells[0].findings[0] | (.summary | test("both visitors")) and (.cause | any(test("hits")))'
}
