# shellcheck shell=bash
# Recipes bring a failure back: on the same build, on a later one, and under gdb.

build() {
    cc -O2 -g -pthread "$@" race.c -o race
}

# Leaves recipe.json, for a race that fails in the given manner.
catch() {
    cp "$ROOT/tests/programs/race.c" .
    build
    finds '.pauses != []' -- ./race "$1"
    cp out/recipes/race-1.json recipe.json
}

test_a_recipe_follows_the_program_until_it_is_fixed_or_gone() {
    catch crash
    jostle 1 replay recipe.json
    holds '.cells[0] | .trials == 20 and .failed > 0 and all(.pauses[]; .found) and any(.pauses[]; .fired > 0)'
    sed -i 's/^int race.*;$/&\n\nint added(int n)\n{\n    return printf("%d", n * n);\n}/' race.c
    build
    jostle 1 replay recipe.json --trials 30
    holds '.cells[0] | .trials == 30 and all(.pauses[]; .found)'
    build -DFIXED
    jostle 0 replay recipe.json
    holds '.cells[0] | .trials == 20 and .failed == 0 and any(.pauses[]; .fired > 0)'
    jostle 125 replay recipe.json -- "$PROGRAMS/habits" thread
    holds '.cells[0].reason | test("does not apply")'
}

test_only_the_number_of_inherited_variables_is_stored() {
    # shellcheck disable=SC2016 # the trial's shell expands it
    local command=(sh -c 'tr "\0" "\n" </proc/$$/environ | grep -c = >>counts; kill -ABRT $$')
    TOKEN_NAME=token-value B=1 C=2 D=3 finds '.recipe' -- "${command[@]}"
    ! grep -rE 'TOKEN_NAME|token-value' out stdout stderr || die "the environment was stored"
    cp out/recipes/*.json recipe.json
    jostle 1 replay recipe.json --trials 3
    holds ".variables == $(tail -n 1 counts)" recipe.json
}

test_a_replay_whose_trials_are_all_spoiled_ends() {
    catch crash
    build -DFIXED
    # 133 is what a shell exits with when its child dies at a trap.
    jostle 125 replay recipe.json -- sh -c './race; mkdir once || exit 133'
    holds '.cells[0].reason | test("probes")'
}

stops_in_gdb() {
    need gdb
    catch "$1"
    jostle 1 replay recipe.json --gdb <<<'print debit + 41'
    ! grep -q 'ptrace: ' stderr || skip "gdb may not attach here"
    shows stdout "^#[0-9]+ .*give_up .*race.c"
    shows stdout '= 42'
}

test_gdb_stops_at_a_crash() {
    stops_in_gdb crash
    shows stdout 'received signal SIGSEGV'
}

test_gdb_opens_an_abort_in_the_programs_own_frame() {
    need gdb
    echo 'void abort(void); int main(void) { volatile int local = 42; abort(); }' >aborts.c
    cc -g aborts.c -o aborts
    finds .recipe -- ./aborts
    cp out/recipes/aborts-1.json recipe.json
    jostle 1 replay recipe.json --trials 1 --gdb <<<'print local'
    ! grep -q 'ptrace: ' stderr || skip "gdb may not attach here"
    shows stdout '= 42'
}

test_gdb_stops_at_a_deadlock() {
    stops_in_gdb deadlock
}

test_gdb_stops_at_an_exit() {
    stops_in_gdb exit
}
