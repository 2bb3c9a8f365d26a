"""A loop of children that wait, whose forks put new items in front. Random workfiles seldom come to that."""

from .crew import CrewSimulation
from .editing import shift

_INPUTS = {"n": "integer", "data": {}}


class MovingItems(CrewSimulation):
    edits = (shift,)

    def __init__(self, seed, open_store):
        super().__init__(seed, open_store)
        dice = self.scene.dice
        waits = [
            {"id": id, "wait_for": dice.one("go", "halt"), "match": {"colour": "red"}} | timeout
            for id, timeout in (
                ("s3", {"timeout": dice.one(0.05, 0.2)}),
                ("s4", dice.one({}, {"timeout": 0.05})),
            )
        ]
        call = {"id": "s2", "call": "./callee.yaml", "with": {"n": "${{ item }}", "data": None}}
        call |= dice.one({}, {"retry": {"attempts": 2, "delay": 0.01, "on": ["timeout"]}})
        loop = {"id": "s1", "for_each": [1, 2], "concurrency": dice.one(1, 3), "steps": [call]}
        main = {
            "steps": [loop],
            "inputs": _INPUTS,
            "concurrency": self.workfiles["main.yaml"].get("concurrency", 9),
        }
        self.workfiles = {
            "main.yaml": {"workfile": 1, "name": "main", **main},
            "callee.yaml": {"workfile": 1, "name": "callee", "inputs": _INPUTS, "steps": waits},
        }
