"""Checkpoint formats 2 and 3, and those that are refused."""

import io
from functools import partial

import pytest
from recovery.format_2.freeze import HERE, LAST_SIGNALS, SCANS
from simulator.formats import as_format_2

from playhead.machine import checkpoint
from playhead.runtime.catalog import Catalog
from playhead.runtime.host.loader import Loader
from playhead.runtime.reader import HistoryReader
from playhead.store.store import Store
from playhead.values.json import encode

CHILDREN = ["r/parcels.0.ship@1", "r/parcels.1.ship@1"]
TREE = ["r", *CHILDREN]


def park_order(project):
    project.call("run", HERE / "order.yaml", id="r", park=True)


def resume_after(project, signals, **options):
    for name, payload in signals:
        project.call("signal", "r", name, payload)
    return project.resume(**options)


def test_a_frozen_store_of_format_2_resumes_to_the_same_bytes(project):
    project.call("import_", HERE / "order.jsonl")
    assert project.formats() == dict.fromkeys(TREE, 2)
    assert resume_after(project, SCANS).status == "waiting"
    assert project.formats() == dict.fromkeys(TREE, 3)
    assert encode(resume_after(project, LAST_SIGNALS).output) == (HERE / "result.json").read_bytes()
    project.assert_sound()


@pytest.mark.parametrize("old", [TREE, ["r"], CHILDREN], ids=["all", "parent", "children"])
def test_format_2_with_this_layout_is_used_and_upgraded(project, caplog, monkeypatch, old):
    park_order(project)
    export = io.BytesIO(project.export())
    monkeypatch.setenv("PLAYHEAD_STORE", "copy.db")
    project.call("import_", export)
    expected = resume_after(project, SCANS + LAST_SIGNALS).output
    monkeypatch.setenv("PLAYHEAD_STORE", "store.db")
    caplog.clear()

    project.rewrite_checkpoints(as_format_2, old)
    resume_after(project, SCANS)
    assert project.formats() == dict.fromkeys(TREE, 3)
    assert encode(resume_after(project, LAST_SIGNALS).output) == encode(expected)
    assert caplog.messages == []  # so no checkpoint was replaced by its history
    project.assert_sound()


def test_a_record_stays_in_format_2_until_it_is_next_written(project):
    park_order(project)
    project.rewrite_checkpoints(as_format_2)
    resume_after(project, SCANS[:1])
    assert [project.formats()[run] for run in TREE] == [3, 3, 2]


def test_an_unknown_marker_stays_null_until_the_history_is_asked(project):
    def launched():
        return project.checkpoints()["r"]["states"]["parcels.0.ship"]["launched"]

    park_order(project)
    assert launched() is True
    project.rewrite_checkpoints(as_format_2)
    project.resume()
    assert launched() is None
    project.resume(discard_checkpoint=True)
    assert launched() is True


def test_format_3_round_trips(project):
    park_order(project)
    with Store.open() as store:
        for run in TREE:
            reader = HistoryReader(store, "r")
            loaded = Loader(reader, Catalog(store.contents.read)).load(run)
            assert loaded.checkpoint_seq == store.histories.length(run)
            assert encode(checkpoint.save(loaded.machine, reader.packer)) == store.histories.checkpoint(run)


def test_a_reader_of_format_2_alone_refuses_format_3(project, monkeypatch):
    park_order(project)
    monkeypatch.setattr(checkpoint, "check_format", partial(checkpoint.check_format, supported=(2,)))
    with pytest.raises(ValueError, match=r"version 3; .* 2\. .*--discard-checkpoint.*migrate"):
        project.resume()
    assert resume_after(project, SCANS + LAST_SIGNALS, discard_checkpoint=True).status == "completed"


@pytest.mark.parametrize("run", ["r", CHILDREN[1]])
@pytest.mark.parametrize(
    "version, named", [(4, "version 4"), ("3", 'version "3"'), (None, "no format version")]
)
def test_another_format_is_refused_before_anything_changes(project, run, version, named):
    park_order(project)
    project.rewrite_checkpoints(lambda document: document | {"snapshot_format_version": version}, [run])
    before = project.export()
    with pytest.raises(ValueError, match=rf'"{run}" has .*{named}; .*2 and 3.*--discard-checkpoint.*migrate'):
        project.resume()
    assert project.export() == before
    project.resume(discard_checkpoint=True)
    assert project.formats() == dict.fromkeys(TREE, 3)


@pytest.mark.parametrize(
    "damage",
    [
        lambda document: encode(document)[:-9],
        lambda document: document | {"layout": "another"},
        lambda document: document | {"seq": document["seq"] - 1},
    ],
    ids=["cut short", "another layout", "altered"],
)
def test_an_unusable_checkpoint_is_replaced_by_its_history(project, caplog, damage):
    park_order(project)
    project.rewrite_checkpoints(damage)
    assert resume_after(project, SCANS + LAST_SIGNALS).status == "completed"
    assert sum("Its history replaces it" in message for message in caplog.messages) == 1  # for the tree
    project.assert_sound()
