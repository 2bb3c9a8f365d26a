"""The simulator can fail: each test breaks the product on purpose, and sees it caught."""

import pytest

from playhead.history.effects import Impact
from playhead.lineage import compiling, heir, past, undoing
from playhead.machine import checkpoint, frames
from playhead.machine.machine import Machine
from playhead.machine.steps import confirming
from playhead.machine.steps.effect import EffectFrame
from playhead.runtime.tree.timers import Timers
from playhead.runtime.tree.tree import Tree
from playhead.store.commits import Commits
from playhead.store.records import Receipt
from playhead.values.json import fingerprint
from simulator.kinds import simulation_of
from simulator.simulation import temporary_sqlite


def assert_caught(invariant, seeds=300, kind=None):
    """A seed's last digit is its kind. By default, those that upgrade are left out."""
    kinds = (0, 1, 3, 4, 6, 8, 9) if kind is None else (kind,)
    with temporary_sqlite() as open_store, pytest.raises(AssertionError, match=f"^{invariant}"):
        for seed in (seed for seed in range(seeds) if seed % 10 in kinds):
            simulation_of(seed, open_store).run()


def test_sending_an_interrupted_attempt_again_is_caught(monkeypatch):
    monkeypatch.setattr(EffectFrame, "idempotent", True)
    assert_caught("at most once")


def test_a_timer_that_outlives_its_step_is_caught(monkeypatch):
    monkeypatch.setattr(Timers, "clear", lambda *_: None)
    assert_caught("outlives its step")


def test_a_checkpoint_that_forgets_what_to_undo_is_caught(monkeypatch):
    stored = frames._stored_fields
    checkpoint._layout()  # is cached, and must not see the damage
    monkeypatch.setattr(frames, "_stored_fields", lambda kind: [f for f in stored(kind) if f[0] != "undo"])
    assert_caught("every cut")


def test_a_signal_that_stays_in_the_inbox_is_caught(monkeypatch):
    end_wait = Tree._end_wait

    def forgetfully(tree, wait, mail):
        taken = list(tree.batch.contacts.taken)
        end_wait(tree, wait, mail)
        tree.batch.contacts.taken = taken

    monkeypatch.setattr(Tree, "_end_wait", forgetfully)
    assert_caught("signals", kind=0)


def test_an_owner_that_is_not_fenced_is_caught(monkeypatch):
    def admit_all(commits, changes):
        return {change.tree: Receipt(change.epoch, change.seen) for change in changes}

    monkeypatch.setattr(Commits, "_admit", admit_all)
    assert_caught("fencing|numbering")


def test_a_fork_that_forgets_a_possible_effect_is_caught(monkeypatch):
    monkeypatch.setattr(compiling, "past_impact_of", lambda e: Impact.CERTAIN * (e.outcome == "succeeded"))
    assert_caught("lineage: .* repeats")


def test_a_fork_that_forgets_the_ledger_of_its_source_is_caught(monkeypatch):
    monkeypatch.setattr(past, "_before", lambda *_: past.Past())
    assert_caught("lineage: .* repeats", 1000)


def test_a_fork_that_reuses_what_was_undone_is_caught(monkeypatch):
    monkeypatch.setattr(undoing, "undo_outcome", lambda *_: "skipped")
    assert_caught("lineage: .* was undone", 1000)


def test_taking_a_skipped_undo_for_a_reversal_is_caught(monkeypatch):
    monkeypatch.setattr(undoing, "undo_outcome", lambda step, status, ends: status)
    assert_caught("lineage: .* repeats", 1000)


def test_a_fork_that_leaves_signals_and_events_at_their_index_is_caught(monkeypatch):
    monkeypatch.setattr(heir.Heir, "moves", lambda *_: {})
    assert_caught("signals|events", 1000, kind=9)


def test_an_upgrade_that_changes_the_keys_is_caught(monkeypatch):
    monkeypatch.setattr(
        Machine, "derive", lambda machine, purpose: fingerprint([machine.run_id, purpose])[:32]
    )
    assert_caught("a label", kind=2)


def test_a_confirm_that_does_not_wait_is_caught(monkeypatch):
    monkeypatch.setattr(confirming, "milliseconds", lambda seconds: 0)
    assert_caught("at most once", 1500, kind=5)


def test_an_undo_that_overtakes_a_thread_is_caught(monkeypatch):
    monkeypatch.setattr("playhead.runtime.host.overruns._reverses", lambda *_: False)
    assert_caught("undo: .* before the thread", kind=7)
