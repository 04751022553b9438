"""Makes pytest only collect, and write beside this file its tests and the options to run one."""

from __future__ import annotations

import json
from pathlib import Path

import pytest

tests: list[dict[str, str | None]] = []


def options_without_paths(config: pytest.Config) -> list[str]:
    """Only pytest's parser can tell a path from an option's value that is spelled the same."""
    words = [str(word) for word in config.invocation_params.args]
    paths = config.option.file_or_dir
    options: list[str] = []
    dropped = 0
    for word in words:
        if word in paths and config._parser.parse([*options, word]).file_or_dir:
            dropped += 1
        elif word != "--":
            options.append(word)
    if dropped < len(paths):
        raise pytest.UsageError("paths in addopts would run with every test; move them to testpaths")
    return options


def options_for_one_test(config: pytest.Config) -> list[str]:
    options = options_without_paths(config)
    # Both would otherwise be looked for anew, from the one test's folder.
    options.append(f"--rootdir={config.rootpath}")
    if config.inipath:
        options += ["-c", str(config.inipath)]
    # Each trial has a TMPDIR of its own, and pytest expands the variable.
    if config.pluginmanager.hasplugin("cacheprovider"):
        options += ["-o", "cache_dir=$TMPDIR/pytest"]
    if hasattr(config.option, "numprocesses"):
        options.append("-n0")
    # A skip is read from the summary line, which these give one form.
    return [*options, "--verbosity=-1", "--color=no"]


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    config.option.collectonly = True


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.skipped:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "skipped"
        tests.append({"name": report.nodeid, "selector": report.nodeid, "skip": reason})


def describe(item: pytest.Item) -> dict[str, str | None]:
    _, separator, within_file = item.nodeid.partition("::")
    mark = item.get_closest_marker("skip")
    reason = mark and (mark.kwargs.get("reason") or (*mark.args, "the test is marked skip")[0])
    return {
        "name": item.nodeid,
        "selector": f"{item.path}{separator}{within_file}",
        "skip": str(reason) if mark else None,
    }


def pytest_collection_finish(session: pytest.Session) -> None:
    tests.extend(describe(item) for item in session.items)
    listing = {"options": options_for_one_test(session.config), "tests": tests}
    text = json.dumps(listing, ensure_ascii=False)
    Path(__file__).with_suffix(".json").write_bytes(text.encode(errors="surrogateescape"))


def pytest_sessionfinish(session: pytest.Session) -> None:
    if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
        session.exitstatus = pytest.ExitCode.OK
