"""Reads blocks, and the keys that any step may have."""

from collections.abc import Callable

from playhead.definition.workflow import AnyStep, Retried, WaitStep
from playhead.documents.nodes import Mapping, Node, Scalar
from playhead.resolve import grammar
from playhead.resolve.draft import Context, Draft, ReadBlock, ReadStep
from playhead.resolve.kinds import attempts, branches, loops, simple
from playhead.resolve.reads import Placed
from playhead.resolve.scope import ERROR, Records, Scope, step_record
from playhead.resolve.shapes import ANY, NULL, Shape, either
from playhead.values.suggest import did_you_mean


def _read_run(draft: Draft) -> ReadStep:
    from playhead.resolve.kinds.programs import read_run

    return read_run(draft)


def _read_agent(draft: Draft) -> ReadStep:
    from playhead.resolve.kinds.agent import read_agent

    return read_agent(draft)


_READERS: dict[str, Callable[[Draft], ReadStep]] = {
    "set": simple.read_set,
    "action": attempts.read_action,
    "run": _read_run,
    "agent": _read_agent,
    "call": attempts.read_call,
    "steps": branches.read_group,
    "route": branches.read_route,
    "choose": branches.read_choose,
    "parallel": branches.read_parallel,
    "for_each": loops.read_for_each,
    "repeat": loops.read_repeat,
    "states": loops.read_states,
    "sleep": simple.read_sleep,
    "sleep_until": simple.read_sleep_until,
    "wait_for": simple.read_wait,
    "emit": simple.read_emit,
    "fail": simple.read_fail,
}


class Blocks:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._findings = context.checks.findings
        self._placed = context.checks.reads.steps

    def read(self, node: Node | None, what: str, scope: Scope, loop: str | None = None) -> ReadBlock:
        steps = []
        records: Records = {}
        outputs = [NULL]  # of each step that could be the last one not skipped
        scope = scope.seeing(records)
        for item in self._findings.items(node, what, "a list of steps"):
            step, output = self._step(item, scope, loop, records)
            if step and not step.when and not self._context.may_stop_early:
                outputs.clear()
            outputs.append(output)
            if step:
                steps.append(step)
        return ReadBlock(steps, either(outputs), records)

    def _step(
        self, node: Node, scope: Scope, loop: str | None, records: Records
    ) -> tuple[AnyStep | None, Shape]:
        """Adds the step, and those nested in it, to `records`. Without a known kind there is no step."""
        if not isinstance(node, Mapping):
            self._findings.wrong(node, "a step", 'a mapping with "id" and a kind, such as "run"')
            return None, ANY
        id = self._id(node, loop)
        kind = self._kind(node)
        draft = Draft(id, node, node.entries, scope, loop, self._context, self.read)
        when = draft.condition(node.entries, "when")
        if kind is None:
            # It may be a misspelt loop, whose names must not be reported as well.
            item = self._findings.text(node.entries.get("as"), "as") or "item"
            draft.block(node.entries.get("steps"), "steps", scope.in_loop().naming({item: ANY}))
            records |= {**draft.nested, id: ANY}
            return None, ANY
        draft.scope = scope.guarded_by(when)
        step, output = _READERS[kind](draft)
        step.when = when
        output = self._handler(draft, step, output)
        own = {
            **draft.nested,
            id: step_record(output, has_failures=kind == "for_each", has_actor=kind == "wait_for"),
        }
        self._envelope(draft, step, draft.scope.seeing(own))
        records |= own
        return step, output

    def _id(self, node: Mapping, loop: str | None) -> str:
        place = node.entries.get("id")
        if place is None:
            self._findings.error(node, 'this step needs an "id".')
        id = self._findings.name(place, "a step's id", grammar.IDENTIFIER)
        if place is None or id is None:
            return ""
        if id in self._placed:
            message = f'duplicate id "{id}": it is also on line {self._placed[id].node.line}.'
            self._findings.error(place, message, "Each step of a file needs an id of its own.")
        self._placed.setdefault(id, Placed(place, loop))
        return id

    def _kind(self, node: Mapping) -> str | None:
        """Also reports the keys that do not go with it."""
        kinds = [key for key in node.entries if key in grammar.KINDS]
        kinds = [kind for kind in kinds if not any(kind in grammar.KINDS[other].takes for other in kinds)]
        unknown = [key for key in node.keys.values() if key.text not in grammar.STEP]
        if len(kinds) > 1:
            message = f'a step has one kind, but this one has both "{kinds[0]}" and "{kinds[1]}".'
            self._findings.error(node.keys[kinds[1]], message, "Make them two steps.")
        elif not kinds and not any(did_you_mean(key.text, grammar.KINDS) for key in unknown):
            self._findings.error(
                node, "this step has no kind.", f"Give it one of: {', '.join(grammar.KINDS)}."
            )
        if len(kinds) != 1 or (kinds == ["steps"] and any(map(_is_near_a_loop, unknown))):
            self._report_unknown(unknown, list(grammar.STEP))
            return None
        kind = grammar.KINDS[kinds[0]]
        allowed = [*grammar.ANY_STEP, kinds[0], *kind.takes]
        self._report_unknown(unknown, allowed)
        for key in node.keys.values():
            if key.text in grammar.STEP and key.text not in allowed:
                owners = ", ".join(name for name, other in grammar.KINDS.items() if key.text in other.takes)
                advice = f"It goes with: {owners}."
                advice += " Steps run in the order written." if key.text == "needs" else ""
                self._findings.error(key, f'"{key.text}" does not go with "{kinds[0]}".', advice)
        for name in kind.needs:
            if name not in node.entries and not any(did_you_mean(key.text, [name]) for key in unknown):
                self._findings.error(node, f'this {kinds[0]} step needs the key "{name}".')
        return kinds[0]

    def _report_unknown(self, keys: list[Scalar], allowed: list[str]) -> None:
        for key in keys:
            self._findings.unknown_key(key, "a step", allowed)

    def _handler(self, draft: Draft, step: AnyStep, output: Shape) -> Shape:
        """Reads `on_error`, whose block may give the step its output."""
        node = draft.fields.get("on_error")
        if node is None:
            return output
        if isinstance(node, Scalar):
            if node.text != "continue":
                expected = '"continue" or a list of steps'
                self._findings.wrong(node, "on_error", expected, did_you_mean(node.text, ["continue"]))
            step.on_error = "continue"
            return output
        handler = draft.block(
            node, "on_error", draft.scope.seeing(dict(draft.nested)).naming({"error": ERROR})
        )
        step.on_error = handler.steps
        return either([output, handler.output])

    def _envelope(self, draft: Draft, step: AnyStep, afterwards: Scope) -> None:
        fields = draft.fields
        step.line = draft.node.line
        step.label = self._findings.note(fields.get("label"), "label")
        description = self._findings.note(fields.get("description"), "description")
        if isinstance(step, WaitStep):
            step.description = description
        step.timeout = draft.duration(fields.get("timeout")) or step.timeout
        step.commit = draft.flag("commit")
        step.stop_after = draft.condition(fields, "stop_after", afterwards)
        if "undo" in fields:
            scope = afterwards.unsure_of(step.id) if isinstance(step, Retried) else afterwards
            step.undo = self.read(fields["undo"], "undo", scope, draft.loop).steps


def _is_near_a_loop(key: Scalar) -> bool:
    return did_you_mean(key.text, ["for_each", "repeat"]) is not None
