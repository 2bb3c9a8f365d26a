"""A run pins version 1.0 of a real package, and meets other installations."""

import importlib
import sys

import pytest
from support import packages

from playhead.connectors import modules
from playhead.connectors.attempt import DispatchFailure
from playhead.connectors.packages import moved_versions, pinned_filter

CRM = {"connectors": {"crm": {"use": "acme_crm", "version": ">=1,<2"}}}
FILTERS = {"filters": {"text": "acme_text"}}


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    parent = tmp_path_factory.mktemp("packages")
    return {version: str(packages.install(version, parent)) for version in ("1.0", "2.0")}


@pytest.fixture
def restart_with(bench, sites, monkeypatch):
    """Makes this process like a new one, in which that version is installed."""
    path = list(sys.path)

    def restart_with(version):
        monkeypatch.setattr(sys, "path", [sites[version], *path] if version else path)
        monkeypatch.setattr(modules, "_installed", {})
        sys.modules.pop("acme_crm", None)
        importlib.invalidate_caches()
        bench.restart()

    restart_with("1.0")
    yield restart_with
    sys.modules.pop("acme_crm", None)


def test_the_pinned_version_runs(bench, restart_with):
    attempt = bench.attempt({"action": "crm.version"}, **CRM, **FILTERS)
    restart_with("1.0")
    assert bench.perform(attempt).result == "1.0"
    assert pinned_filter(attempt.workfile, "text", "stamp")("a") == "a@1.0"
    assert moved_versions(attempt.workfile.pinned, {}) == {}


@pytest.mark.parametrize(
    ("step", "top", "key"),
    [
        ({"action": "crm.version"}, CRM, "connectors/acme_crm"),
        ({"run": "echo 2.0"}, FILTERS, "filters/acme_text"),
    ],
)
def test_a_moved_version_is_not_even_imported_until_it_is_accepted(bench, restart_with, step, top, key):
    attempt = bench.attempt(step, **top)
    restart_with("2.0")
    with pytest.raises(DispatchFailure, match=r"at version 2\.0, but the run pinned 1\.0.*--accept-versions"):
        bench.check(attempt)
    assert "acme_crm" not in sys.modules

    accepted = moved_versions(attempt.workfile.pinned, {})
    assert accepted == {key: "2.0"}
    assert moved_versions(attempt.workfile.pinned, accepted) == {}
    bench.performer.check(attempt.workfile, attempt.step, attempt.folder, accepted)
    assert bench.wait(bench.performer.perform(attempt)).result == "2.0"


def test_a_moved_connector_does_not_stop_other_steps(bench, restart_with):
    attempt = bench.attempt({"run": "echo fine"}, **CRM)
    restart_with("2.0")
    assert bench.perform(attempt).result == "fine"


def test_an_accepted_version_that_lacks_the_action(bench, restart_with):
    attempt = bench.attempt({"action": "crm.ping"}, **CRM)
    restart_with("2.0")
    with pytest.raises(DispatchFailure, match=r'version 2\.0 has no action "ping"'):
        bench.performer.check(attempt.workfile, attempt.step, attempt.folder, {"connectors/acme_crm": "2.0"})


def test_a_missing_package_has_no_version_to_accept(bench, restart_with):
    attempt = bench.attempt({"action": "crm.version"}, **CRM)
    restart_with(None)
    with pytest.raises(DispatchFailure, match=r'needs "acme_crm" at version 1\.0'):
        bench.check(attempt)
    assert moved_versions(attempt.workfile.pinned, {}) == {}


def test_an_upgrade_on_disk_does_not_reach_a_process_that_has_imported_the_package(
    bench, restart_with, sites
):
    attempt = bench.attempt({"action": "crm.version"}, **CRM)
    sys.path[0] = sites["2.0"]
    assert bench.perform(attempt).result == "1.0"
