"""Reads one workfile's top level, and gathers its pins."""

from collections.abc import Callable

from playhead.definition.resolution import PLAN_FORMAT, WorkfilePins, WorkflowPin
from playhead.definition.workflow import Value, Workflow
from playhead.documents.nodes import Mapping, Node, Scalar
from playhead.resolve import grammar
from playhead.resolve.arguments import Arguments, CalleeSignature, Signature
from playhead.resolve.connectors import Connectors
from playhead.resolve.destinations import check_destinations
from playhead.resolve.draft import Callee, Context
from playhead.resolve.files import Folder
from playhead.resolve.filters import Filters
from playhead.resolve.findings import is_absent
from playhead.resolve.limits import read_limit
from playhead.resolve.overlays import apply_overlays
from playhead.resolve.reads import Reads
from playhead.resolve.schemas import read_schema, spelled_out, type_name
from playhead.resolve.scope import Scope
from playhead.resolve.shapes import ANY, Shape, from_schema, mapping_of
from playhead.resolve.steps import Blocks
from playhead.resolve.triggers import binding, read_concurrency, read_triggers
from playhead.resolve.usages import Usages
from playhead.resolve.values import Checks, Reading
from playhead.resolve.version import structural_version
from playhead.resolve.yaml_mistakes import check_comments
from playhead.resolve.zones import Zones
from playhead.values.json import Json, encode


class WorkfileReader:
    """The inputs are read at once and the rest on request, so that a workfile can call itself."""

    def __init__(self, key: str, document: Mapping, folder: Folder) -> None:
        self.key = key
        self.folder = folder
        self.output: Shape = ANY  # until the steps have been read
        self._document = document
        self._findings = folder.findings
        self._fields = self._findings.top_level(
            document, "a workfile", grammar.TOP, grammar.REQUIRED_TOP_KEYS
        )
        self._inputs = self._read_inputs()
        required = [name for name, schema in self._inputs.items() if "default" not in schema]
        shapes = {name: from_schema(schema) for name, schema in self._inputs.items()}
        self.signature = CalleeSignature(self._inputs, mapping_of(shapes, required))

    def read(self, zones: Zones, find_callee: Callable[[str, Node], Callee | None]) -> WorkfilePins:
        fields, findings, folder = self._fields, self._findings, self.folder
        check_comments(self._document, findings)
        connectors, filters = Connectors(folder), Filters(folder)
        for key, packages in (("connectors", connectors), ("filters", filters)):
            for name, declaration in findings.mapping(fields.get(key), key).items():
                packages.declare(name, declaration)
        listed = None if is_absent(fields.get("overlays")) else fields["overlays"]
        overlays = apply_overlays(findings.items(listed, "overlays", "a list of paths"), folder, connectors)

        checks = Checks(findings, Reads(findings), Usages(folder, filters, zones), set())
        context = Context(folder, checks, connectors, find_callee, "stop_after" in self._document.source.text)
        workflow = self._workflow(context, zones)
        checks.reads.report_unseen_steps()

        return WorkfilePins(
            format=PLAN_FORMAT,
            workflow=WorkflowPin(
                name=workflow.name,
                version=structural_version(self._document),
                source=folder.contents.keep(self._document.source.data),
                path=self.key,
                plan=folder.contents.keep(encode(workflow)),
            ),
            connectors=connectors.pins(),
            filters=filters.pins,
            triggers={name: binding(trigger) for name, trigger in workflow.triggers.items()},
            overlays=overlays,
            templates=dict(sorted(checks.usages.templates.items())),
            scripts=context.scripts,
            calls=context.calls,
            secrets=sorted(checks.secrets),
        )

    def _read_inputs(self) -> dict[str, Json]:
        inputs: dict[str, Json] = {}
        for name, node in self._findings.mapping(self._fields.get("inputs"), "inputs").items():
            what = f'the input "{name.text}"'
            inputs[name.text] = {}
            if isinstance(node, Mapping):
                inputs[name.text] = read_schema(node, what, self._findings)
            elif not isinstance(node, Scalar) or not node.text:
                self._findings.wrong(node, what, "a type's name or a JSON Schema", "For any value, write {}.")
            elif node.text != "true" and (kind := type_name(node, self._findings)):
                inputs[name.text] = spelled_out({"type": kind})
        return inputs

    def _workflow(self, context: Context, zones: Zones) -> Workflow:
        fields, findings = self._fields, self._findings
        name = findings.name(fields.get("name"), "a workflow's name", grammar.NAME)
        timezone = findings.literal(fields.get("timezone"), "timezone")
        if timezone is not None:
            zones.add(timezone, fields["timezone"])

        scope, blocks = Scope.of_run(self.signature.shape), Blocks(context)
        steps = blocks.read(fields.get("steps"), "steps", scope)
        scope = scope.seeing(steps.records)
        workflow = Workflow(
            name=name or "",
            steps=steps.steps,
            label=findings.note(fields.get("label"), "label"),
            description=findings.note(fields.get("description"), "description"),
            timezone=timezone or "UTC",
            inputs=self._inputs,
            configs=self._configs(context),
            finally_steps=blocks.read(fields.get("finally"), "finally", scope.in_finally()).steps,
            triggers=read_triggers(fields.get("triggers"), self.signature, timezone or "UTC", context.checks),
            concurrency=read_concurrency(fields.get("concurrency"), self.signature.shape, context.checks),
            limits={
                alias: read_limit(node, self.signature.shape, context.checks)
                for alias, node in context.connectors.limits.items()
            },
        )
        for alias, config in context.connectors.configs.items():
            check_destinations(workflow, alias, config.node, findings)
        self.output = steps.output
        if "output" in fields:
            reading = Reading(context.checks, scope)
            workflow.output = reading.whole(fields["output"])
            self.output = reading.shape(fields["output"])
        return workflow

    def _configs(self, context: Context) -> dict[str, Value]:
        scope = Scope(
            {"inputs": self.signature.shape}, limit="A connector's config may read only inputs and secrets."
        )
        configs = {}
        for name, (node, schema) in context.connectors.configs.items():
            settings = Arguments(
                f"the connector {name}", Signature("setting", schema), Reading(context.checks, scope)
            )
            configs[name] = settings.read(node, node, secrets=True)
        return configs
