"""Nothing that changes outside a run changes the run: files, deployments, zone data and packages."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tzdata
from support import packages

import playhead

PYTHON = """
    import playhead

    @playhead.action
    async def word():
        return "{0}"

    @playhead.filter
    def mark(text):
        return text + "{0}"
"""


def write_project(bench, word):
    bench.write("code.py", PYTHON.format(word))
    bench.write("say.sh", f"echo {word}")
    bench.write("page.txt", "{% include 'part.txt' %}")
    bench.write("part.txt", word)
    bench.flow(f"steps: [{{id: a, set: {word}}}]", "kid")
    return bench.flow("""
        connectors: {code: ./code.py}
        filters: {code: ./code.py}
        steps:
          - {id: go, wait_for: go}
          - {id: a, action: code.word}
          - {id: b, run: {file: ./say.sh}}
          - {id: c, call: ./kid.yaml}
        output: ${{ [steps.a.output, steps.b.output, steps.c.output, template('page.txt'), '' | code.mark] }}
    """)


def go_on(bench, id):
    bench.call("signal", id, "go")
    return bench.call("resume", id)


def with_packages(bench, site, *arguments):
    """Runs the command in a process that has the packages in `site`."""
    command = [sys.executable, "-m", "playhead", *arguments, "--store", bench.store]
    return subprocess.run(command, env=packages.environment(site), capture_output=True, text=True)


def in_new_process(bench, site, *arguments):
    return with_packages(bench, site, *arguments).returncode


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    parent = tmp_path_factory.mktemp("packages")
    return [packages.install(version, parent) for version in ("1.0", "2.0")]


def test_a_parked_run_reads_none_of_its_files_again(bench):
    for id in ("old", "new"):
        bench.call("run", write_project(bench, id), id=id, park=True)
    assert go_on(bench, "old").output == ["old"] * 5
    for path in bench.folder.glob("*.*"):
        path.unlink()
    assert go_on(bench, "new").output == ["new"] * 5


def test_a_run_that_is_started_by_name_keeps_the_deployment_of_that_moment(bench):
    first = bench.call("deploy", write_project(bench, "old"))
    path = write_project(bench, "new")
    queued = bench.call("start", "flow", id="before")
    assert (queued.status, queued.resolution) == ("pending", first.resolution)
    assert bench.types("before") == ["run_started"]

    second = bench.call("deploy", path)
    assert (second.version, second.previous) == (first.version, first.resolution)
    assert {"template part.txt changed", "script say.sh changed"} < set(second.changes)
    assert bench.call("deploy", path).changes == []
    bench.call("start", "flow", id="after")
    assert go_on(bench, "before").output == ["old"] * 5
    assert go_on(bench, "after").output == ["new"] * 5


def test_a_broken_file_leaves_the_deployment_as_it_was(bench):
    good = bench.call("deploy", bench.flow("steps: [{id: a, set: 1}]"))
    with pytest.raises(playhead.InvalidFile):
        bench.call("deploy", bench.flow("steps: [{id: a}]"))
    assert bench.call("deployments") == [good]


def test_start_checks_the_name_and_the_input(bench):
    bench.call("deploy", bench.flow("inputs: {n: integer}\nsteps: [{id: a, set: 1}]"))
    with pytest.raises(playhead.UnknownRun, match='Did you mean "flow"'):
        bench.call("start", "flwo")
    with pytest.raises(playhead.InvalidInput, match="required"):
        bench.call("start", "flow")
    assert bench.call("list") == []


def test_a_queued_run_that_is_cancelled_never_begins(bench):
    bench.call("deploy", bench.flow("steps: [{id: a, set: 1}]\nfinally: [{id: b, set: 2}]"))
    bench.call("start", "flow", id="r")
    assert bench.call("cancel", "r").status == "cancelled"
    assert bench.types() == ["run_started", "cancel_requested", "run_ended"]


def test_a_parked_run_keeps_its_local_time_when_the_installed_zone_data_changes(bench, tmp_path):
    path = bench.flow("""
        timezone: Europe/Berlin
        inputs: {wait: {default: true}}
        steps: [{id: go, when: inputs.wait, wait_for: go}]
        output: ${{ '2026-01-15T12:00:00Z' | strftime('%R') }}
    """)
    bench.call("run", path, id="old", park=True)
    bench.call("signal", "old", "go")

    installed, upgraded = Path(tzdata.__file__).parent, tmp_path / "site/tzdata"
    (upgraded / "zoneinfo/Europe").mkdir(parents=True)
    for name in ("__init__.py", "zones", "zoneinfo/UTC"):
        shutil.copy(installed / name, upgraded / name)
    shutil.copy(installed / "zoneinfo/Asia/Tokyo", upgraded / "zoneinfo/Europe/Berlin")

    assert in_new_process(bench, upgraded.parent, "resume", "old") == 0
    assert in_new_process(bench, upgraded.parent, "run", path, "--id", "new", "-i", "wait=false") == 0
    assert [bench.call("get", id).output for id in ("old", "new")] == ["13:00", "21:00"]


@pytest.mark.parametrize(
    ("declaration", "step", "held_at", "key", "output"),
    [
        ("connectors: {crm: acme_crm}", "action: crm.version", "use", "connectors/acme_crm", "2.0"),
        ("filters: {t: acme_text}", "set: \"${{ 'a' | t.stamp }}\"", None, "filters/acme_text", "a@2.0"),
    ],
    ids=["a connector holds its step", "filters hold the whole run"],
)
def test_a_package_that_has_moved_holds_the_run_until_it_is_accepted(
    bench, sites, declaration, step, held_at, key, output
):
    path = bench.flow(f"{declaration}\nsteps: [{{id: go, wait_for: go}}, {{id: use, {step}}}]")
    assert in_new_process(bench, sites[0], "run", path, "--id", "r", "--park") == 3
    bench.call("signal", "r", "go")

    assert in_new_process(bench, sites[1], "resume", "r") == 3
    hold = bench.call("history", "r")[-1]
    assert (bench.call("get", "r").status, hold["type"], hold.get("step")) == (
        "held",
        "dispatch_failed",
        held_at,
    )
    assert "at version 2.0, but the run pinned 1.0" in hold["message"]

    assert in_new_process(bench, sites[1], "resume", "r", "--accept-versions") == 0
    accepted = [event["versions"] for event in bench.call("history", "r") if "versions" in event]
    assert accepted == [{key: "2.0"}]
    assert bench.call("replay", "r").output == output  # here, where no version is installed


def test_verifying_names_a_filter_package_that_is_missing_or_has_moved(bench, sites):
    path = bench.flow("filters: {t: acme_text}\nsteps: [{id: use, set: \"${{ 'a' | t.stamp }}\"}]")
    assert in_new_process(bench, sites[0], "run", path, "--id", "r") == 0
    assert in_new_process(bench, sites[0], "replay", "r", "--verify") == 0
    with pytest.raises(playhead.InvalidInput, match=r'filters "acme_text" at version 1\.0'):
        bench.call("replay", "r", verify=True)
    moved = with_packages(bench, sites[1], "replay", "r", "--verify")
    assert moved.returncode == 5
    assert "are at version 2.0, and the run pinned 1.0" in moved.stderr


def test_equal_workfiles_in_two_folders_each_have_their_own_connector(tmp_path):
    code = "import playhead\n@playhead.action\ndef home():\n    return __file__.split('/')[-2]"
    flow = "workfile: 1\nname: flow\nconnectors: {my: ./mine.py}\nsteps: [{id: a, action: my.home}]"
    for name in "acme", "globex":
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.py").write_text(code)
        (tmp_path / name / "flow.yaml").write_text(flow)

    async def main():
        async with playhead.Engine(tmp_path / "store.db") as engine:
            return [(await engine.run(tmp_path / name / "flow.yaml")).output for name in ("acme", "globex")]

    assert asyncio.run(main()) == ["acme", "globex"]
