"""What a step needs from the machine before an attempt may begin."""

import os
from collections.abc import Callable, Mapping
from functools import partial

from playhead.connectors import secrets
from playhead.connectors.attempt import DispatchFailure
from playhead.connectors.loading import BUILTIN_CONNECTORS, CONNECTOR_GROUP, FILTER_GROUP, builtin_module
from playhead.connectors.needs import Needs, is_absolute, missing_extra
from playhead.connectors.packages import InstalledPin, installed_pins
from playhead.definition.pinned import Workfile
from playhead.definition.workflow import ActionStep, AnyStep, Effect, RunStep


class Requirements:
    def __init__(self, workfile: Workfile, step: AnyStep) -> None:
        self._packages = installed_pins(FILTER_GROUP, workfile.pins.filters)
        self._needs: Callable[[], Needs] | None = None
        self._met: Needs | None = None
        self._secrets: list[str] = []
        if not isinstance(step, Effect):
            return
        arguments = secrets.as_written(step.arguments)
        config = None
        if isinstance(step, ActionStep):
            config = workfile.workflow.configs.get(step.connector)
            pin = workfile.pins.connectors[step.connector]
            if pin.is_installed:
                self._packages.append(InstalledPin(CONNECTOR_GROUP, pin))
            elif pin.origin == "builtin" and pin.use in BUILTIN_CONNECTORS:
                needs = getattr(builtin_module(pin.use), "needs", None)
                self._needs = needs and partial(
                    needs, arguments, secrets.as_written(config) if config else {}
                )
        elif isinstance(step, RunStep):
            self._needs = partial(Needs, folder=not is_absolute(arguments.get("cwd")))
        if workfile.pins.secrets:
            self._secrets = sorted({*secrets.named_in(step.arguments), *secrets.named_in(config)})

    @property
    def are_met_for_good(self) -> bool:
        """Once `check` has passed: whether it has nothing to look at that can change."""
        return not (self._secrets or self._packages or (self._met and self._met.folder))

    def check(self, folder: str, accepted: Mapping[str, str]) -> None:
        if self._secrets and (unset := [name for name in self._secrets if name not in os.environ]):
            subject = f"secret {unset[0]} is" if len(unset) == 1 else f"secrets {', '.join(unset)} are"
            raise DispatchFailure(
                f"The {subject} not set. Secrets come from the environment of the process that runs "
                "the step: set what is missing, then resume."
            )
        if self._needs and self._met is None:  # only now, as a secret may decide them
            needs = self._needs()
            if needs.extra and (advice := missing_extra(*needs.extra)):
                raise DispatchFailure(f"The step cannot run here: {advice}. Then resume.")
            self._met = needs
        if self._met and self._met.folder and not os.path.isdir(folder):
            raise DispatchFailure(
                f"The step works in the workfile's folder, {folder}, which does not exist on this machine. "
                "Create it and resume, or resume where it exists."
            )
        for package in self._packages:
            package.require(accepted)
