"""`steps`, `route`, `choose` and `parallel`."""

from collections.abc import Collection

from playhead.definition.workflow import Arm, ChooseStep, GroupStep, ParallelStep, RouteStep
from playhead.documents.nodes import Node
from playhead.resolve import grammar
from playhead.resolve.draft import Draft, ReadBlock, ReadStep
from playhead.resolve.findings import listed
from playhead.resolve.shapes import ANY, NULL, either, mapping_of
from playhead.values.suggest import did_you_mean


def read_group(draft: Draft) -> ReadStep:
    block = draft.block(draft.fields["steps"], "steps")
    return ReadStep(GroupStep(block.steps, id=draft.id), block.output)


def read_route(draft: Draft) -> ReadStep:
    subject, _ = draft.reading().expression(draft.fields["route"], "route", ANY)
    scope = draft.scope.guarded_by(subject)
    cases = {
        key.text: draft.block(node, f'the case "{key.text}"', scope)
        for key, node in draft.findings.mapping(draft.fields.get("cases"), "cases").items()
    }
    default = _default(draft)
    step = RouteStep(
        subject,
        {key: case.steps for key, case in cases.items()},
        default.steps if default else None,
        id=draft.id,
    )
    return ReadStep(step, either(block.output for block in (*cases.values(), default) if block))


def read_choose(draft: Draft) -> ReadStep:
    arms, outputs = [], []
    for node in draft.findings.items(draft.fields["choose"], "choose", "a list of {when, steps}"):
        fields = draft.findings.fields(node, "an arm of choose", grammar.ARM, grammar.ARM)
        when = draft.condition(fields, "when")
        block = draft.block(fields.get("steps"), "steps", draft.scope.guarded_by(when))
        outputs.append(block.output)
        if when:
            arms.append(Arm(when, block.steps))
    default = _default(draft)
    step = ChooseStep(arms, default.steps if default else None, id=draft.id)
    return ReadStep(step, either([*outputs, default.output if default else NULL]))


def read_parallel(draft: Draft) -> ReadStep:
    node, findings = draft.fields["parallel"], draft.findings
    nodes = {name.text: branch for name, branch in findings.named(node, "parallel", "branch").items()}
    step = ParallelStep({}, draft.count("concurrency", 1), id=draft.id, needs=_needs(draft, nodes))
    read: dict[str, ReadBlock] = {}
    for name in sorted(nodes, key=lambda name: len(step.before(name))):
        seen = {
            id: shape
            for other in step.before(name) & read.keys()
            for id, shape in read[other].records.items()
        }
        read[name] = draft.block(nodes[name], f'the branch "{name}"', draft.scope.seeing(seen))
    step.branches = {name: read[name].steps for name in nodes}
    if cycle := [name for name in nodes if name in step.before(name)]:
        message = f"these branches need one another, so none would begin: {', '.join(cycle)}."
        findings.error(draft.fields["needs"], message)
    _read_first(draft, step)
    return ReadStep(step, mapping_of({name: read[name].output for name in nodes}))


def _needs(draft: Draft, branches: Collection[str]) -> dict[str, list[str]]:
    findings = draft.findings

    def branch(node: Node) -> str:
        name = findings.literal(node, "a branch's name")
        if name is not None and name not in branches:
            findings.error(node, f'there is no branch "{name}".', did_you_mean(name, branches))
        return name or ""

    return {
        branch(key): [*map(branch, listed(node))]
        for key, node in findings.mapping(draft.fields.get("needs"), "needs").items()
    }


def _read_first(draft: Draft, step: ParallelStep) -> None:
    if (node := draft.fields.get("first")) is None:
        return
    if type(first := draft.findings.value(node)) is bool:
        step.first = first
    elif type(first) is int and 1 <= first <= len(step.branches):
        step.first, step.quorum = True, first
    else:
        draft.findings.wrong(
            node, "first", f"true or false, or a number of branches up to {len(step.branches)}"
        )
    if step.first and step.needs:
        draft.findings.error(
            node, '"first" does not go with "needs".', "Put the race in a branch of its own."
        )


def _default(draft: Draft) -> ReadBlock | None:
    return draft.block(draft.fields["default"], "default") if "default" in draft.fields else None
