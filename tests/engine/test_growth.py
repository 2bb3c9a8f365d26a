"""What a wake reads, and what a run stores, does not grow with what it has no need of."""

import random

import pytest
from support.lab import lab

import playhead
from playhead.history.packing import Packer
from playhead.machine import checkpoint
from playhead.runtime.host.loader import Loader
from playhead.runtime.reader import HistoryReader
from playhead.values.json import identical

__all__ = ["lab"]

CHILD = "inputs: {n: integer}\nsteps: [{id: w, wait_for: go, %s}]"
PARENT = """
steps:
  - id: each
    for_each: range(120)
    concurrency: 120
    tolerate: all
    steps: [{id: c, call: ./child.yaml, with: {n: "${{ item }}"}}]
"""


def anew(lab):
    lab.close()
    lab.engine = playhead.Engine(lab.folder / "store.db")


@pytest.fixture
def loaded(monkeypatch):
    ids, build = [], Loader.build
    monkeypatch.setattr(Loader, "build", lambda self, s, *rest: ids.append(s.row.id) or build(self, s, *rest))
    return ids


@pytest.mark.parametrize(("wait", "taker"), [("match: {n: '${{ inputs.n }}'}", 77), ("timeout: 9d", 0)])
def test_a_signal_loads_only_whom_it_concerns(lab, loaded, wait, taker):
    lab.flow(CHILD % wait, "child")
    lab.run(lab.flow(PARENT), id="r", park=True)
    anew(lab)
    lab.signal("r", "go", {"n": 77})
    assert lab.resume("r", park=True).status == "waiting"
    assert loaded == ["r", f"r/each.{taker}.c@1"]
    assert lab.get(loaded[1]).output == {"n": 77}
    lab.signal("r/each.5.c@1", "go", {"n": 5})
    lab.resume("r", park=True)
    assert loaded[2:] == ["r/each.5.c@1"]
    lab.cancel("r")
    assert (lab.get("r").status, lab.replay("r", verify=True).runs) == ("cancelled", 121)


def test_an_answer_to_one_wait_loads_no_other_child(lab, loaded):
    lab.flow(CHILD % "timeout: 9d", "child")
    lab.run(lab.flow(PARENT), id="r", park=True)
    lab.signal("r", "go")
    lab.signal("r", "go", to="each.7.c@1/w")
    assert loaded == ["r", "r/each.7.c@1", "r/each.0.c@1"]
    for taken in (0, 7):
        with pytest.raises(playhead.AlreadyDecided):
            lab.signal("r", "go", to=f"each.{taken}.c@1/w")


def test_a_new_owner_makes_no_checkpoint_that_is_too_large_to_keep(lab, monkeypatch):
    lab.flow(CHILD % "timeout: 9d", "child")
    lab.run(lab.flow(PARENT.replace("120", "500")), id="r", park=True)
    anew(lab)
    saved, save = [], checkpoint.save
    monkeypatch.setattr(checkpoint, "save", lambda *given: saved.append(given[0].run_id) or save(*given))
    lab.signal("r", "go")
    assert (lab.resume("r", park=True).status, saved) == ("waiting", [])


def test_the_oldest_wait_goes_first_though_its_child_rests(lab):
    lab.flow(CHILD % "timeout: 9d}, {id: again, wait_for: go", "child")
    lab.run(lab.flow(PARENT), id="r", park=True)
    anew(lab)
    for number in range(3):
        lab.signal("r", "go", number)
    lab.resume("r", park=True)
    taken = [[e["payload"] for e in lab.events(f"r/each.{n}.c@1") if "payload" in e] for n in range(4)]
    assert taken == [[0], [1], [2], []]


def test_a_resting_childs_timer_wakes_it(lab):
    lab.flow(CHILD % "timeout: '${{ 1 if inputs.n == 9 else 100 }}d'", "child")
    lab.run(lab.flow(PARENT), id="r", park=True)
    anew(lab)
    lab.resume("r", park=True)
    anew(lab)
    now = lab.engine._clock()
    lab.engine._clock = lambda: now + 2 * 86_400_000
    lab.work(until_idle=True)
    assert [lab.get(f"r/each.{n}.c@1").status for n in (8, 9)] == ["waiting", "failed"]


def test_a_tree_that_another_engine_has_had_is_loaded_again(lab):
    lab.flow(CHILD % "timeout: 9d", "child")
    lab.run(lab.flow(PARENT), id="r", park=True)
    first, second = lab.engine, playhead.Engine(lab.folder / "store.db")
    for lab.engine in (second, first, first):
        lab.signal("r", "go")
        lab.resume("r", park=True)
    lab.complete(second.close())
    assert [lab.get(f"r/each.{n}.c@1").status for n in range(4)] == ["completed"] * 3 + ["waiting"]


def test_steps_to_undo_are_read_only_if_they_are_undone(lab):
    undo = "[{id: u, action: w.put, when: item % 500 == 0, with: {name: '${{ steps.a.output }}'}}]"
    loop = f"{{id: each, for_each: range(1200), steps: [{{id: a, set: 'n${{{{ item }}}}', undo: {undo}}}]}}"
    path = lab.flow(f"steps: [{loop}, {{id: w, wait_for: go}}, {{id: f, fail: at last}}]")
    lab.run(path, id="r", park=True)
    assert len(lab.engine._store.histories.checkpoint("r")) < 30_000
    with open(lab.folder / "r.jsonl", "wb") as file:
        lab.export("r", file)
    anew(lab)
    successor = lab.upgrade("r", file=lab.edit("at last", "in the end")).successor
    for id in (successor, "r"):
        lab.signal(id, "go")
        assert (lab.resume(id).status, lab.effects()) == ("failed", ["n1000", "n500", "n0"])
        lab.close()
        lab.engine = playhead.Engine(lab.folder / f"{id}.db")
        lab.import_(lab.folder / "r.jsonl")


@pytest.mark.parametrize(
    "more",
    [
        "(loop.previous | default([])) + [{'n': loop.index, 'text': 'x' * 40}]",
        "(loop.previous | default('')) ~ loop.index ~ 'x' * 40",
        "{'all': (loop.previous['all'] | default([])) + ['x' * 40 ~ loop.index]}",
    ],
)
def test_a_loop_that_appends_stores_each_item_once(lab, more):
    def exported(count):
        run = lab.run(
            lab.flow(f'steps: [{{id: r, repeat: {count}, steps: [{{id: a, set: "${{{{ {more} }}}}"}}]}}]')
        )
        with open(path := lab.folder / "run.jsonl", "wb") as file:
            lab.export(run.id, file)
        assert playhead.replay(path, verify=True).output == lab.get(run.id).output == run.output
        return path.stat().st_size

    assert exported(1200) < 10 * exported(120)


@pytest.mark.parametrize("seed", range(20))
def test_values_that_begin_alike_come_back_as_they_were(seed):
    dice, items = (
        random.Random(seed),
        [1, 1.0, True, None, "x" * 99, "y" * 3000, {"a": 1, "b": 2}, {"b": 2, "a": 1}],
    )
    values = [["x" * 99] * 40, {f"k{n}": "x" * 99 for n in range(40)}, "z" * 3000]
    for _ in range(30):
        old, item = dice.choice(values), dice.choice(items)
        old = old if isinstance(old, dict) or dice.random() < 0.7 else old[:-1]
        new = (
            old | {f"k{dice.randrange(38, 44)}": item}
            if isinstance(old, dict)
            else old + ([item] if isinstance(old, list) else str(item))
        )
        values.append(new)
    packer = Packer({}.__getitem__)
    hashes = [packer.link_to(value) for value in values]
    reader = Packer(packer.unsaved.__getitem__)
    assert all(
        identical(reader.load(hash), value) for hash, value in reversed([*zip(hashes, values, strict=True)])
    )


def test_listing_by_input_reads_only_runs_that_may_have_it(lab, monkeypatch):
    path, values = (
        lab.flow("inputs: {v: {}}\nsteps: [{id: a, set: 1}]"),
        [7, 7.0, "7", "x", [7], {"a": 1, "b": 2}, None],
    )
    for index, value in enumerate(values):
        lab.run(path, {"v": value}, id=f"r{index}")
    for wanted, found in (
        (7, "10"),
        ("7", "20"),
        ("7.0", "1"),
        ("[7]", "4"),
        ({"b": 2, "a": 1.0}, "5"),
        ("null", "6"),
    ):
        assert "".join(run.id[1] for run in lab.list(input={"v": wanted})) == found
    read, started = [], HistoryReader.started
    monkeypatch.setattr(HistoryReader, "started", lambda self, id: read.append(id) or started(self, id))
    lab.list(input={"v": "x"})
    assert read == ["r3"]
