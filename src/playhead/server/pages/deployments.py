"""The pages of workflows and of their deliveries, and the forms that start a run and roll back."""

from typing import Any

from playhead.engine.results import LISTED_STATUSES, OUTCOMES, Deployment
from playhead.server.callers import AnyRequest
from playhead.server.pages.addresses import run_url
from playhead.server.pages.fields import input_fields
from playhead.server.pages.rendering import redirect
from playhead.server.pages.site import Page, Site, query_number, query_text
from playhead.server.pages.submissions import new_run
from playhead.server.pages.typed import Form, subject_number, typed_input
from playhead.server.uploads import Received
from playhead.values.errors import RunStateError
from playhead.views.boxes import draw

_LATEST_RUNS = 8
_LATEST_DELIVERIES = 8
_LATEST_VERSIONS = 5  # and any older one that has unfinished runs
_PAGE = 50


async def workflows(site: Site, request: AnyRequest) -> Page:
    entries = [await _entry(site, deployment) for deployment in await site.engine.deployments()]
    return site.show(request, "workflows.html", entries=entries, health=await site.overview.health())


async def workflow(site: Site, request: AnyRequest, name: str) -> Page:
    deployment = await site.engine.deployment(name)
    workfile = site.tapes.workfile(deployment.resolution)
    versions = (await site.engine.versions(name))[::-1]
    return site.show(
        request,
        "workflow.html",
        **await _entry(site, deployment),
        health=await site.overview.health(name),
        deliveries=await site.engine.deliveries(name, _LATEST_DELIVERIES),
        fields=input_fields(workfile.workflow),
        lanes=draw(workfile.workflow),
        pinned=workfile.pinned,
        versions=[v for place, v in enumerate(versions) if place < _LATEST_VERSIONS or v.runs],
        outdated=site.engine.outdated(name),
    )


async def deliveries(site: Site, request: AnyRequest, name: str) -> Page:
    triggers, before = await site.engine.triggers(name), query_number(request, "before")
    filters = {key: query_text(request, key) for key in ("trigger", "outcome", "status")}
    given = {key: value or None for key, value in filters.items()}
    # No index has the filters.
    found = await site.engine.apart(lambda other: other.deliveries(name, _PAGE + 1, before=before, **given))
    return site.show(
        request,
        "deliveries.html",
        name=name,
        deliveries=found[:_PAGE],
        has_older=len(found) > _PAGE,
        before=before,
        filters=filters,
        choices={
            "trigger": [trigger.name for trigger in triggers],
            "outcome": OUTCOMES,
            "status": LISTED_STATUSES,
        },
    )


async def start(site: Site, request: AnyRequest, name: str) -> Page:
    async with site.form_with_files(request) as (form, files):
        # With other files it is another submission.
        sent = {
            f"files of {field}": repr([(file.name, file.digest.hexdigest()) for file in some])
            for field, some in files.items()
        }
        id = await site.submissions.once(
            f"/workflows/{name}", form | sent, lambda key: _start(site, name, form, files, key)
        )
    return redirect(run_url(id))


async def _start(site: Site, name: str, form: Form, files: dict[str, list[Received]], key: str) -> str:
    async def begin(id: str) -> None:
        deployment = await site.engine.deployment(name)
        if form.get("deployment", deployment.resolution) != deployment.resolution:
            raise RunStateError(
                "Nothing was started: the workflow changed after this form was shown. "
                "Check it, and start again."
            )
        input = typed_input(site.engine.workflow_of(deployment), form, files)
        await site.engine.start(deployment, input, id=id)

    return await new_run(site.engine, form, key, begin)


async def rollback(site: Site, request: AnyRequest, name: str) -> Page:
    form = await site.form(request)
    latest, to = subject_number(form, "latest", "version"), subject_number(form, "to", "version")
    await site.submissions.once(
        f"/workflows/{name}/rollback",
        form,
        lambda key: site.engine.apart(lambda other: other.rollback_from(name, latest, to)),
    )
    return redirect(f"/workflows/{name}")


async def _entry(site: Site, deployment: Deployment) -> dict[str, Any]:
    return {
        "deployment": deployment,
        "workflow": site.engine.workflow_of(deployment),
        "triggers": await site.engine.triggers(deployment.name),
        "runs": await site.engine.list(workflow=deployment.name, limit=_LATEST_RUNS),
    }
