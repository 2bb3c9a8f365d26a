"""Evaluates a workfile's expressions with its pinned templates, filters and zones."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from playhead.definition.inputs import Inputs
from playhead.definition.pinned import Workfile
from playhead.definition.workflow import Computed
from playhead.values.json import Json
from playhead.values.secrets import SecretSlot

if TYPE_CHECKING:
    from playhead.expressions.library import Library

Context = dict[str, Json]


class PinnedEvaluator:
    """Compiles each value when it is first needed. Plain replay needs none, and so imports nothing."""

    def __init__(self, workfile: Workfile, folder: str) -> None:
        self.workfile = workfile
        self.folder = folder
        self._values: dict[Computed, Callable[[Context], Json]] = {}
        self._arguments: dict[Computed, Callable[[Context], tuple[Json, list[SecretSlot]]]] = {}
        self._callee_inputs: dict[str, Inputs] = {}

    def value(self, value: Computed, context: Context) -> Json:
        if (compute := self._values.get(value)) is None:
            from playhead.expressions.values import compile_value

            compute = self._values[value] = compile_value(value.source, self._library, value.text_keys)
        return compute(context)

    def arguments(self, value: Computed, context: Context) -> tuple[Json, list[SecretSlot]]:
        if (compute := self._arguments.get(value)) is None:
            from playhead.expressions.values import compile_arguments

            compute = self._arguments[value] = compile_arguments(
                value.source, self._library, value.text_keys, value.has_links
            )
        return compute(context)

    def child_input(self, step_id: str, given: dict[str, Json]) -> Json:
        if step_id not in self._callee_inputs:
            self._callee_inputs[step_id] = Inputs(self.workfile.callee(step_id).workflow)
        return self._callee_inputs[step_id].accept(given)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.workfile.workflow)

    @cached_property
    def _library(self) -> Library:
        from playhead.connectors.packages import pinned_filter
        from playhead.expressions.library import Library

        workfile, pinned = self.workfile, self.workfile.pinned
        return Library(
            workfile.workflow.timezone,
            pinned.zone,
            lambda key: pinned.read(workfile.pins.templates[key]),
            lambda package, name: pinned_filter(workfile, package, name, self.folder),
        )
