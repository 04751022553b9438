# shellcheck shell=bash
# jostle as its users get it: installed, far from the checkout, and with no privileges.

# Not the make that runs the tests: that one's variables and job server stay out.
fresh_make() {
    exits 0 env -u MAKEFLAGS -u MAKELEVEL -u SANITIZE make "$@"
}

make_here() {
    fresh_make -C "$ROOT" BUILD="$(realpath --relative-to="$ROOT" "$BUILD")" "$@"
}

unprivileged() {
    if ((EUID == 0)); then
        setpriv --reuid=65534 --regid=65534 --clear-groups \
            env HOME="$PWD" TMPDIR="$PWD" PATH=/usr/bin:/bin "$@"
    else
        "$@"
    fi
}

write_workload() {
    cat >counter.c <<'END'
#include <jostle.h>
#include <stdlib.h>
static volatile int count;
JOSTLE_FUNCTION(add) { count = count + 1; return 0; }
JOSTLE_FUNCTION(check) { return count != call->threads; }
int main(void) { abort(); }
END
    cat >scenarios.json <<'END'
{"format": 1, "scenarios": [{"name": "counter", "library": "counter.so", "actors": "add",
  "check": "check", "threads": 2, "time": "1m", "expect": "fail"}]}
END
}

# works_from PREFIX
works_from() {
    local installed=$1/bin/jostle
    chmod 755 .
    mkdir -m 777 'my project' && cd 'my project' || return
    exits 0 unprivileged "$installed" demo --only booster-create/unlocked --time 1m --no-shrink --out out
    holds 'all(.cells[]; .verdict == "reproduced")'
    write_workload
    cc -g -shared -fPIC -I"$1/include" counter.c -o counter.so
    exits 0 unprivileged "$installed" run --no-shrink --out out
    holds '.cells[0] | .verdict == "reproduced" and .perturbed > 0'
    cc -g -I"$1/include" counter.c -o aborts
    exits 1 unprivileged "$installed" hunt --out out -- ./aborts
    holds 'any(.cells[0].findings[0].stack[]; .function == "main" and .line == 6)'
}

test_the_package_works_and_names_its_libraries() {
    need dpkg-shlibdeps
    make_here deb
    local package library
    package=$(echo "$BUILD/jostle_$("$JOSTLE" --version | cut -d ' ' -f 2)"_*.deb)
    exits 0 dpkg-deb --field "$package" Depends
    for library in libc6 libuv1 libcjson libhwloc libdw libelf; do
        shows stdout "(^|, )${library}[a-z0-9]* \(>= "
    done
    exits 0 dpkg-deb --contents "$package"
    shows stdout ' root/root .*/man1/jostle.1.gz$'
    shows stdout '/bash-completion/completions/jostle$'
    shows stdout '/jostle.schema.json$'
    shows stdout '/doc/jostle/examples/tutorial/fix.patch$'
    dpkg-deb --extract "$package" 'un packed'
    works_from "$PWD/un packed/usr"
}

test_a_clone_installs_and_can_then_be_deleted() {
    need git
    [[ -e $ROOT/.git ]] || skip "this is not a git checkout"
    git clone -q --depth 1 "file://$ROOT" 'the clone'
    fresh_make -C 'the clone' install CFLAGS=-O0 PREFIX="$PWD/first place"
    rm -rf 'the clone'
    mv 'first place' 'second place'
    works_from "$PWD/second place"
}

test_uninstall_removes_only_what_was_installed() {
    local stage="$PWD/it's a stage"
    mkdir -p "$stage/opt/bin"
    touch "$stage/opt/bin/another"
    make_here install DESTDIR="$stage" PREFIX=/opt
    exits 0 "$stage/opt/bin/jostle" --version
    make_here uninstall DESTDIR="$stage" PREFIX=/opt
    [[ $(cd "$stage" && find . -type f -o -name '*jostle*') == ./opt/bin/another ]] ||
        die "left: $(find "$stage")"
}

# deps STATUS ZYDIS: `packaging/deps` where nothing is installed, and apt offers this version of
# Zydis, and any of all else. What apt-get is asked to do joins the output.
deps() {
    need dpkg
    needs_instruction_pauses
    mkdir -p bin
    printf '#!/bin/sh\n' >bin/dpkg-query
    printf '#!/bin/sh\necho "apt-get $*"\n' >bin/apt-get
    printf '#!/bin/sh\nexec "$@"\n' >bin/sudo
    cat >bin/apt-cache <<END
#!/bin/sh
echo '  Installed: (none)'
case \$2 in libzydis-dev) echo '  Candidate: $2' ;; *) echo '  Candidate: 1.0' ;; esac
END
    chmod +x bin/*
    PATH=$PWD/bin:$PATH exits "$1" "$ROOT/packaging/deps"
}

test_deps_installs_nothing_unless_all_can_be_had() {
    deps 1 3.2.1-3
    shows stderr 'needs Zydis 4, and this system has 3\.2\.1'
    lacks stdout 'apt-get .* install'
    deps 1 '(none)'
    shows stderr 'apt has no libzydis-dev\.'
    lacks stdout 'apt-get .* install'
    deps 0 4.0.0-1
    shows stdout 'apt-get .* install .*libzydis-dev'
    [[ $(head -n 1 stdout) == *missing:*libuv1-dev* ]] || die "it did not first say what is missing"
}
