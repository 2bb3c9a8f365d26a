"""Upgrading from the pages: a dry run's verdicts, and a form for just those runs and that deployment."""

from collections.abc import Sequence

import msgspec

from playhead.engine.results import Deployment, Upgraded
from playhead.server.callers import AnyRequest
from playhead.server.pages.site import Page, Site, query_text
from playhead.values.errors import InvalidInput, RunStateError
from playhead.values.json import fingerprint

_MOST_RUNS = 1000  # of one form


async def preview(site: Site, request: AnyRequest, name: str) -> Page:
    deployment = await site.engine.deployment(name)
    one, before = query_text(request, "run"), query_text(request, "before")
    if one:
        ids = [(await site.engine.get(one)).id]
    else:
        runs = await site.engine.list(
            workflow=name, outdated=True, before=before or None, limit=_MOST_RUNS + 1
        )
        ids = [run.id for run in runs]
    verdicts = await _upgrade_each(site, ids[:_MOST_RUNS], deployment, dry_run=True)
    return _shown(site, request, deployment, verdicts, is_done=False, has_more=len(ids) > _MOST_RUNS)


async def upgrade(site: Site, request: AnyRequest, name: str) -> Page:
    form = await site.form(request)

    async def act(key: str) -> tuple[Deployment, list[Upgraded]]:
        deployment = await site.engine.deployment(name)
        if form.get("deployment") != _mark(deployment):
            raise RunStateError(
                "Nothing was upgraded: the workflow changed after these verdicts were shown. "
                "Look at them again."
            )
        try:
            ids = msgspec.json.decode(form.get("runs", ""), type=list[str])
        except msgspec.DecodeError:
            raise InvalidInput("This form does not say which runs it is about. Reload its page.") from None
        return deployment, await _upgrade_each(site, ids, deployment, dry_run=False)

    deployment, verdicts = await site.submissions.once(f"/workflows/{name}/upgrade", form, act)
    return _shown(site, request, deployment, verdicts, is_done=True, has_more=False)


def _mark(deployment: Deployment) -> str:
    return fingerprint([deployment.resolution, deployment.folder])


def _shown(
    site: Site, request: AnyRequest, deployment: Deployment, verdicts: list[Upgraded], **state: bool
) -> Page:
    context = {"deployment": deployment, "mark": _mark(deployment), "verdicts": verdicts}
    return site.show(request, "upgrade.html", 200, **context, **state)


async def _upgrade_each(site: Site, ids: Sequence[str], target: Deployment, dry_run: bool) -> list[Upgraded]:
    return await site.engine.apart(lambda other: other.upgrade_each(ids, file=target, dry_run=dry_run))
