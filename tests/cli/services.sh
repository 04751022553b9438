# shellcheck shell=bash
# Scenarios with servers. tests/programs/server.c has a habit for each way of failing.

# scenario SETTINGS: writes scenarios.json around these members of one scenario.
scenario() {
    ln -sf "$PROGRAMS/server" "$PROGRAMS/client" .
    echo "{\"format\": 1, \"scenarios\": [{\"name\": \"s\", $1}]}" >scenarios.json
}

# serving HABIT [MEMBERS]: a scenario of one such server and a client.
serving() {
    scenario "\"command\": \"./client {port}\",
        \"services\": [{\"command\": \"./server $1 {port}\"${2:+, $2}}]"
}

summary_has() {
    holds ".cells[0].findings[0].summary | test(\"$1\")"
}

is_broken_by() {
    holds ".cells[0] | .verdict == \"error\" and .broken and (.reason | test(\"$1\"))"
}

test_a_correct_server_passes_side_by_side_and_sees_only_its_client() {
    serving counts '"ready": {"port": "{port}"}, "stop": "SIGUSR1"'
    jostle 0 run --trials 300
    holds '.cells[0] | .verdict == "pass" and .perturbed > 0 and .coverage.processes == 2 and
        .coverage.threads == 3'
    lacks stdout 'one trial at a time'
}

test_dying_of_the_stop_signal_is_a_clean_end() {
    serving dies-of-signal
    jostle 0 run --trials 20
}

test_a_server_behind_a_shell_is_stopped_too() {
    scenario '"command": "./client {port}",
        "services": {"command": ["sh", "-c", "./server ignores-signal {port}; true"]}'
    jostle 1 run --no-shrink
    summary_has '^service sh did not stop on SIGTERM'
}

test_a_slow_stop_is_waited_for() {
    serving stops-slowly
    jostle 0 run --trials 2 --perturb none
}

test_each_sign_of_readiness_is_awaited() {
    scenario '"command": "./client {port} {port2} {scratch}/socket", "services": [
        {"command": "./server counts {port}", "ready": {"output": "^serving on {port}$"}},
        {"command": "./server counts {port2}", "ready": {"port": "{port2}"}},
        {"command": "./server counts 0 {scratch}/socket", "ready": {"file": "{scratch}/socket"}}]'
    jostle 0 run --trials 40
}

test_services_start_in_order_and_stop_in_reverse() {
    cat >step <<'END'
#!/bin/bash
trap 'echo "stop $NAME" >>log; exit' TERM
echo "start $NAME" >>log
echo >ready
while sleep 0.01; do :; done
END
    chmod +x step
    scenario '"command": ["sh", "-c", "echo client >>log"], "services": [
        {"command": "NAME=a ./step", "ready": {"file": "ready"}},
        {"command": "./step", "env": {"NAME": "b"}, "ready": {"file": "ready"}}]'
    jostle 0 run --trials 1 --perturb none
    [[ $(paste -sd, log) == 'start a,start b,client,stop b,stop a' ]] || die "$(cat log)"
}

test_a_rare_crash_is_blamed_on_the_server_and_replayed() {
    serving crashes-rarely '"name": "greeter"'
    jostle 1 run --time 2m
    summary_has '^service greeter crashed before it was stopped: SIGSEGV in answer'
    holds '.cells[0].findings[0].output | test("serving on")'
    cp out/recipes/*.json recipe.json
    jostle 1 replay recipe.json
    jostle 0 replay recipe.json -- ./server counts '{port}'
}

test_a_rare_hang_has_the_servers_stacks_and_its_fix_is_proved() {
    serving hangs-rarely
    jostle 1 run --time 2m
    summary_has '^service server did not stop on SIGTERM'
    holds '.cells[0].findings[0] | .kind == "deadlock" and
        any(.stack[]; .function == "keep_house_carelessly")'
    cp out/recipes/*.json recipe.json
    jostle 0 compare --trials 200 --recipe recipe.json './server hangs-rarely {port}' './server counts {port}'
    jostle 1 compare --trials 20 --recipe recipe.json './client {port}' 'A=1 ./client {port}'
}

test_a_server_that_will_not_stop_is_proved_to_hang() {
    for habit in ignores-signal misses-signal; do
        serving $habit
        jostle 1 run --no-shrink --timeout 10m
        holds '.cells[0] | .broken and .findings[0].kind == "deadlock"'
        summary_has '^service server did not stop on SIGTERM'
    done
}

test_a_server_with_a_timer_that_will_not_stop_times_out() {
    scenario '"command": "true", "services": {"ready": {"output": "up"},
        "command": ["sh", "-c", "trap \"\" TERM; echo up; exec sleep 600"]}'
    jostle 1 run --no-shrink --timeout 1s --trials 1
    holds '.cells[0].findings[0].kind == "timeout"'
    summary_has '^service sh did not stop on SIGTERM'
}

test_a_stop_that_is_stuck_beside_a_timer_gets_less_than_the_timeout() {
    serving later-ticks
    jostle 1 run --no-shrink --trials 2 --perturb none
    holds '.cells[0] | .findings[0].kind == "timeout" and .first_failure_seconds < 9'
    summary_has '^service server did not stop on SIGTERM'
}

test_a_stop_that_is_only_slower_than_the_first_is_waited_for() {
    local habit runs=()
    for habit in later-naps later-drains; do
        mkdir $habit
        (cd $habit && serving $habit && jostle 0 run --trials 2 --perturb none) &
        runs+=($!)
    done
    wait "${runs[0]}"
    wait "${runs[1]}"
}

test_a_server_that_deadlocks_under_its_client_is_named() {
    serving locks-twice
    jostle 1 run --no-shrink --timeout 2s --trials 1
    summary_has '^in service server: .* mutex .* in answer'
}

test_a_server_that_never_works_is_an_error_with_its_output() {
    serving exits-badly
    jostle 125 run
    is_broken_by 'service server ended badly on SIGTERM: status 5: error: cannot save'
    serving exits-in-request
    jostle 125 run
    is_broken_by 'service server ended before it was stopped: status 3'
    serving counts '"ready": {"output": "listening"}'
    jostle 125 run --trials 3 --timeout 10m
    is_broken_by 'service server did not become ready .its output never matched listening'
    shows stdout 'serving on [0-9]+'
    for status in 0 77; do
        scenario "\"command\": \"true\", \"services\": {\"command\": \"sh -c 'exit $status' {port}\"}"
        jostle 125 run
        is_broken_by "service sh ended before it was ready: status $status"
    done
    scenario '"command": "true", "services": {"command": "./absent {port}"}'
    jostle 125 run
    shows stdout 'cannot run the service ./absent'
}

test_a_failing_client_is_not_put_down_to_its_server() {
    scenario '"command": ["sh", "-c", "echo wrong answer; exit 6"],
        "services": {"command": "./server counts {port}"}'
    jostle 125 run
    is_broken_by ': status 6: wrong answer$'
}

test_a_dozing_server_is_woken_unless_it_minds() {
    serving dozes
    jostle 0 run --trials 3 --perturb none
    [[ -e knocked ]] || die "it was not woken"
    serving minds-knocks
    jostle 0 run --trials 1 --perturb none
    noted 'an empty connection'
}

test_a_static_server_is_not_passed() {
    cc -static -pthread -D_GNU_SOURCE "$ROOT/tests/programs/server.c" -o static || skip "no static libc"
    scenario '"command": "./client {port}", "services": {"command": "./static counts {port}"}'
    jostle 125 run --trials 10
    holds '.cells[0] | .verdict == "untested" and (.reason | test("threads of static"))'
}

test_each_listed_test_is_a_client() {
    scenario '"command": "./{test} {port}", "tests": {"list": "cat names"},
        "services": {"command": "./server counts {port}"}'
    ln -s client 'a{scratch}'
    printf '%s\n' client 'a{scratch}' >names
    jostle 0 run --trials 30
    holds '[.cells[] | select(.verdict == "pass" and .perturbed > 0).test] | sort ==
        ["a{scratch}", "client"]'
}

test_placeholders_need_no_services() {
    cat >check <<'END'
#!/bin/sh
[ "$1" = "$PORT" ] && [ "$1" -gt 1023 ] && [ -z "$(ls -A "$2")" ] && [ "$3" = '${port}' ] &&
    touch "$2/used" && mkdir "held-$1" && sleep 0.01 && rmdir "held-$1"
END
    chmod +x check
    # shellcheck disable=SC2016 # it is to reach the test as it stands
    scenario '"command": ["./check", "{port}", "{scratch}", "${port}"], "env": {"PORT": "{port}"}'
    "$JOSTLE" run --out beside --trials 60 --jobs 4 --perturb none >/dev/null &
    jostle 0 run --trials 60 --jobs 4 --perturb none
    wait $! || die "the other run failed"
}

test_a_fixed_port_that_is_taken_is_an_error() {
    need python3
    coproc python3 -c 'import socket
held = socket.create_server(("127.0.0.1", 0))
print(held.getsockname()[1], flush=True)
input()'
    local port
    read -r port <&"${COPROC[0]}"
    scenario "\"command\": \"./client $port\",
        \"services\": {\"command\": \"./server counts $port\", \"ready\": {\"port\": $port}}"
    jostle 125 run
    shows stdout "port $port is in use before ./server has started"
}

test_a_port_that_a_stranger_takes_blames_nobody() {
    need python3
    cat >late <<'END'
#!/bin/sh
[ -e taken ] || { echo "$1" >port.new && mv port.new port; }
until [ -e taken ]; do sleep 0.01; done
exec ./server counts "$1"
END
    chmod +x late
    coproc python3 -c 'import os, socket, time
while not os.path.exists("port"): time.sleep(0.01)
held = socket.create_server(("127.0.0.1", int(open("port").read())))
open("taken", "w")
input()'
    scenario '"command": "./client {port}",
        "services": {"command": "./late {port}", "ready": {"output": "serving"}}'
    jostle 0 run --trials 3 --perturb none
    noted 'another program had taken its port'
}

is_gone() {
    ! kill -0 "$1" 2>/dev/null || [[ $(ps -o state= -p "$1") == Z ]]
}

test_no_server_outlives_jostle() {
    # shellcheck disable=SC2016 # the trial's shells expand these
    scenario '"command": ["sh", "-c", "echo $$ >client.pid; exec sleep 600"], "services":
        {"command": ["sh", "-c", "echo $$ $PPID >pids; exec ./server ignores-signal {port}"]}'
    local driver server guardian
    for victims in driver both; do
        rm -f client.pid
        TMPDIR=$PWD "$JOSTLE" run --out out >stdout 2>stderr &
        driver=$!
        eventually test -s client.pid
        read -r server guardian <pids
        if [[ $victims == both ]]; then
            kill -STOP "$driver"
            kill -KILL "$guardian" "$(cat client.pid)"
        fi
        kill -KILL "$driver"
        eventually is_gone "$server"
    done
}

test_hunting_a_server_gets_advice_and_goes_on() {
    "$JOSTLE" hunt --out out -- "$PROGRAMS/server" counts '{port}' >stdout 2>stderr &
    eventually grep -q 'listens on a socket.*"services"' stderr
    kill -TERM $! || die "it did not go on"
    wait $! || true
    holds '.cells[0].warnings[0].cause[0] | test("services")'
}

test_each_server_in_a_suite_gets_the_advice() {
    ln -s "$PROGRAMS/server" first
    ln -s "$PROGRAMS/server" second
    "$JOSTLE" suite --out out --jobs 2 --list 'echo first; echo second' -- './{test}' counts '{port}' \
        >stdout 2>stderr &
    eventually grep -q 'first listens on a socket' stderr
    eventually grep -q 'second listens on a socket' stderr
    kill -TERM $!
    wait $! || true
}
