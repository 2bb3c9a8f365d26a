"""The forms that pause and backfill a schedule."""

from playhead.server.callers import AnyRequest
from playhead.server.pages.rendering import redirect
from playhead.server.pages.site import Page, Site, query_text
from playhead.values.errors import InvalidInput, RunStateError

_LISTED = 200


async def pause(site: Site, request: AnyRequest, name: str) -> Page:
    await site.engine.deployment(name)
    form = await site.form(request)
    if form.get("paused") not in ("true", "false"):
        raise InvalidInput("This form does not say whether to pause or to unpause. Reload its page.")
    act = site.engine.pause if form["paused"] == "true" else site.engine.unpause
    await act(name, form.get("trigger") or None)
    return redirect(f"/workflows/{name}")


async def preview(site: Site, request: AnyRequest, name: str) -> Page:
    asked = {key: query_text(request, key) for key in ("trigger", "from", "until")}
    return await _shown(site, request, name, asked, dry_run=True)


async def backfill(site: Site, request: AnyRequest, name: str) -> Page:
    deployment, form = await site.engine.deployment(name), await site.form(request)
    if form.get("deployment") != deployment.resolution:
        raise RunStateError("Nothing was queued: the workflow changed after this list was shown. Reload it.")
    asked = {key: form.get(key, "") for key in ("trigger", "from", "until")}
    return await site.submissions.once(
        f"/workflows/{name}/backfill", form, lambda _: _shown(site, request, name, asked, dry_run=False)
    )


async def _shown(site: Site, request: AnyRequest, name: str, asked: dict[str, str], dry_run: bool) -> Page:
    deployment = await site.engine.deployment(name)
    done = await site.engine.backfill(
        name, asked["trigger"] or None, from_=asked["from"], until=asked["until"], dry_run=dry_run
    )
    return site.show(request, "backfill.html", deployment=deployment, asked=asked, done=done, most=_LISTED)
