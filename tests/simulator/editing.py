"""Edits workfiles as someone might who mends them before a fork or an upgrade."""

import json
import re
from dataclasses import dataclass, field


@dataclass
class Version:
    files: dict
    shifts: dict = field(default_factory=dict)  # how many items were put before each loop's first
    rename: dict = field(default_factory=dict)  # from the version before
    drop: tuple = ()


def edited(dice, version, under_way=False, edits=None):
    new = Version(json.loads(json.dumps(version.files)), dict(version.shifts))
    edit = dice.choice(edits or (_rename, _rename, _change, _change, _insert, _wrap, shift, shift, _remove))
    if under_way:
        edit = dice.one(_rename, _change, _insert, _insert, _wrap, _remove, _swap, _add_undo, _add_undo)
    blocks = [block for document in new.files.values() for block in _blocks(document)]
    edit(
        dice, new, [(block, step) for block in blocks for step in block if not step["id"].startswith("look")]
    )
    return new


def _blocks(node):
    """Every list of steps."""
    if isinstance(node, list) and node and all(isinstance(item, dict) and "id" in item for item in node):
        yield node
    for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _blocks(inner)


def _fresh(version, letter):
    return letter + str(len(json.dumps(version.files)))


def _rename(dice, version, steps):
    old = dice.choice(steps)[1]["id"]
    version.files = json.loads(re.sub(rf"\b{old}\b", old + "r", json.dumps(version.files)))
    version.rename = {old: old + "r"}


def _change(dice, version, steps):
    for _, step in steps:
        if {"action", "run", "emit"} & step.keys() and dice.chance(0.4):
            step.setdefault("with", {}).get("json", step["with"])["edit"] = dice.randrange(1000)


def _insert(dice, version, steps):
    block, step = dice.choice(steps)
    kind = dice.one({"run": "new", "parse": "json"}, {"wait_for": "go"}, {"fail": "a typo"}, {"sleep": 0.01})
    block.insert(block.index(step), {"id": _fresh(version, "n"), **kind})


def _wrap(dice, version, steps):
    block, step = dice.choice(steps)
    block[block.index(step)] = {"id": _fresh(version, "w"), "steps": [step]}


def _swap(dice, version, steps):
    dice.shuffle(dice.choice(steps)[0])


def _add_undo(dice, version, steps):
    for _, step in steps:
        if {"action", "run", "call"} & step.keys() and "commit" not in step and dice.chance(0.5):
            step.setdefault("undo", [{"id": _fresh(version, "u"), "run": "back", "parse": "json"}])


def shift(dice, version, steps):
    """An `undo` belongs to its run, so the items of a loop in one are not followed to the next."""
    undoing = json.dumps([step.get("undo") for _, step in steps])
    for _, step in steps:
        if isinstance(items := step.get("for_each"), list):
            items.insert(0, 10 + len(items))
            id = original(step["id"])
            version.shifts[id] = version.shifts.get(id, 0) + (f'"{step["id"]}"' not in undoing)


def _remove(dice, version, steps):
    block, step = dice.choice([*(pair for pair in steps if "fail" in pair[1]), dice.choice(steps)])
    ids = re.findall(r'"id": "(\w+)"', json.dumps(step))
    if len(block) > 1 and not any(f"steps.{id}." in json.dumps(version.files) for id in ids):
        block.remove(step)
        version.drop = (step["id"],)


def shifted(run, shifts, by):
    """A child's id, with `by` times as many items put before those of each loop."""
    return re.sub(
        r"(\w+)\.(-?\d+)(?=\.)", lambda m: f"{m[1]}.{int(m[2]) + by * shifts.get(original(m[1]), 0)}", run
    )


def original(id):
    return id.rstrip("r")
