"""Links, actors, the audit and erasure, below the server."""

import io
from pathlib import Path

import pytest
from lineage.test_redoing import flow, step
from lineage.test_upgrading import sending

import playhead
from playhead.engine.backend import Backend
from playhead.engine.links import LinkGone

LINK = "${{ link('go', to='kim') }}"
SCHEMA = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
ASK = {"id": "ask", "wait_for": "go", "schema": SCHEMA}
YES = {"ok": True}


@pytest.fixture(autouse=True)
def served(lab, monkeypatch):
    monkeypatch.setenv("PLAYHEAD_URL", "https://flows.example.com/")
    lab.engine = Backend(lab.folder / "store.db")


def tokens(lab):
    return [value.rpartition("/")[2] for value in lab.effects("value") if "/links/" in str(value)]


def sent(lab, *steps, **keys):
    lab.run(lab.flow(flow(*steps, **keys)), id="r", park=True)
    return tokens(lab)


def test_a_link_is_in_no_export_and_answers_once_in_the_name_of_its_holder(lab):
    [token] = sent(lab, sending("mail", LINK), ASK | {"description": "Say."}, output="${{ steps.ask.actor }}")
    assert lab.engine.invitation(token).description == "Say."
    with pytest.raises(playhead.InvalidInput):
        lab.engine.use_link(token, {"ok": "yes"})
    with pytest.raises(playhead.UnknownRun):
        lab.engine.use_link(token[:-1] + "x", YES)
    lab.engine.use_link(token, YES)
    with pytest.raises(LinkGone, match="has been used"):
        lab.engine.use_link(token, YES)
    assert lab.resume("r").output == "kim"
    lab.export("r", export := io.BytesIO())
    assert token.encode() not in export.getvalue()  # though the action gave it back
    lab.replay("r", verify=True)


def test_it_is_the_same_for_each_retry_and_stands_beside_secrets_in_a_template(lab, monkeypatch):
    monkeypatch.setenv("WORD", "sesame-sesame")
    Path("mail.txt").write_text("<{{ link('go', to=who) }}>")
    text = "${{ template('./mail.txt', who='kim') }} ${{ secrets.WORD }} " + LINK
    lab.trouble(mail="unavailable")
    lab.run(lab.flow(flow(sending("mail", text, retry={"delay": 0}), ASK)), park=True)
    first, second = lab.effects("value")
    address = first.split()[-1]
    assert first == second == f"<{address}> sesame-sesame {address}"
    assert address.startswith("https://flows.example.com/links/")


def test_without_an_address_the_step_is_held_and_a_changed_link_faults(lab, monkeypatch):
    changed = lab.run(lab.flow(flow(sending("mail", "${{ link('go', to='kim') | upper }}"))))
    assert "as it is" in changed.error["message"]
    monkeypatch.delenv("PLAYHEAD_URL")
    assert (lab.run(lab.flow(flow(sending("mail", LINK)))).status, lab.effects()) == ("held", [])
    with pytest.raises(playhead.InvalidFile, match="a link cannot be used here"):
        lab.run(lab.flow(flow({"id": "kept", "set": LINK})))


def test_each_iteration_s_link_answers_its_own_wait_even_before_that_begins(lab):
    body = [
        sending("mail", "${{ link('go', to=item, payload={'ok': item == 'b'}) }}"),
        {"id": "gate", "wait_for": "open"},
        ASK,
    ]
    _, second = sent(lab, {"id": "each", "for_each": ["a", "b"], "concurrency": 2, "steps": body})
    lab.engine.use_link(second, {"ok": False})
    for _ in range(2):
        lab.signal("r", "open")
    lab.resume("r", park=True)
    ended = [
        (e["step"], e["payload"]) for e in lab.events("r") if e["type"] == "wait_ended" and e["name"] == "go"
    ]
    assert ended == [("each.1.ask", YES)]


def test_a_link_is_unwanted_once_its_wait_has_another_answer(lab):
    steps = [sending("mail", LINK), sending("copy", "${{ link('go', to='lee') }}"), ASK]
    kim, lee = sent(lab, {"id": "twice", "repeat": 3, "steps": steps})
    lab.engine.use_link(kim, YES)
    with pytest.raises(LinkGone, match="no longer needed"):
        lab.engine.use_link(lee, YES)
    lab.resume("r", park=True)
    kim, _ = tokens(lab)
    lab.signal("r", "go", YES)
    for _ in range(2):  # before the run has taken that, and after
        with pytest.raises(LinkGone, match="no longer needed"):
            lab.engine.invitation(kim)
        lab.resume("r", park=True)


def link_of_the_round_before(lab):
    """Leaves the run waiting in its second round."""
    states = {
        "tell": {"steps": [sending("mail", LINK)], "next": "hear"},
        "hear": {"steps": [ASK], "next": "tell"},
    }
    [old] = sent(lab, {"id": "rounds", "states": states})
    lab.signal("r", "go", YES)
    lab.resume("r", park=True)
    return old


def test_a_link_of_one_round_of_states_does_not_answer_the_next(lab):
    old = link_of_the_round_before(lab)
    with pytest.raises(LinkGone):
        lab.engine.use_link(old, YES)
    lab.engine.use_link(*tokens(lab), YES)
    lab.resume("r", park=True)
    assert len(tokens(lab)) == 1


def test_a_link_expires(lab):
    [token] = sent(lab, sending("mail", "${{ link('go', to='kim', expires='1h') }}"), ASK)
    later = lab.engine._clock() + 3_600_000
    lab.engine._clock = lambda: later
    with pytest.raises(LinkGone, match="expired"):
        lab.engine.use_link(token, YES)


def test_a_link_survives_an_upgrade_and_a_fork(lab):
    [token] = sent(lab, sending("mail", LINK), ASK)
    lab.upgrade("r", file=lab.flow(flow(sending("mail", LINK), ASK | {"id": "hear"})), rename={"ask": "hear"})
    lab.cancel("r")
    fork = lab.fork("r", park=True)
    lab.engine.use_link(token, YES)
    assert (lab.resume(fork.id).output, lab.effects()) == (YES, [])


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_link_whose_wait_a_failure_cut_short_works_again_in_the_fork(lab, upgraded):
    branches = {
        "one": [sending("mail", LINK), ASK],
        "other": [{"id": "gate", "wait_for": "open"}, step("pay")],
    }
    last = [{"id": "linger", "wait_for": "end", "when": "run.status == 'failed'"}]
    lab.trouble(pay="error")
    [token] = sent(lab, {"id": "both", "parallel": branches}, finally_=last)
    lab.signal("r", "open")
    lab.resume("r", park=True)
    with pytest.raises(LinkGone):
        lab.engine.use_link(token, YES)
    if upgraded:
        lab.upgrade(
            "r", file=lab.flow(flow({"id": "both", "parallel": branches}, step("new"), finally_=last))
        )
    lab.signal("r", "end")
    assert lab.resume("r").status == "failed"
    fork = lab.fork("r", park=True)
    lab.engine.use_link(token, YES)
    assert (lab.resume(fork.id).status, tokens(lab)) == ("completed", [])


def test_a_fork_keeps_the_link_of_the_latest_round_alone(lab):
    old = link_of_the_round_before(lab)
    [latest] = tokens(lab)
    lab.cancel("r")
    lab.fork("r", park=True)
    with pytest.raises(LinkGone):
        lab.engine.use_link(old, YES)
    lab.engine.use_link(latest, YES)


GATE = {"id": "gate", "wait_for": "open"}


def asking(amount, link=LINK, action="w.send"):
    return sending("mail", f"{amount}? {link}") | {"action": action}


def mended(lab, how, *steps, **options):
    """Gives the id of the run that goes on."""
    if how == "upgrade":
        upgraded = lab.upgrade("r", file=lab.flow(flow(*steps)), **options)
        if upgraded.verdict == "refused":
            raise playhead.InvalidInput(upgraded.reason)
        return upgraded.successor
    if lab.get("r").status != "cancelled":
        lab.cancel("r")
    return lab.fork("r", file=lab.flow(flow(*steps)), park=True, **options).id


@pytest.mark.parametrize("is_early", [False, True])
@pytest.mark.parametrize("waits", [[ASK], [{"id": "later", "repeat": 1, "steps": [ASK]}]])
@pytest.mark.parametrize("redo", ["from", "settle", "idempotent"])
def test_a_link_does_not_answer_a_question_that_was_asked_again(lab, redo, waits, is_early):
    action = "w.put" if redo == "idempotent" else "w.send"
    [old] = sent(lab, asking(10, action=action), GATE, *waits)
    if is_early:
        lab.engine.use_link(old, YES)
    options = {"from_": "mail"} if redo == "from" else {}
    fork = mended(lab, "fork", asking(9000, action=action), GATE, *waits, **options)
    if redo == "settle":
        lab.settle(fork, "mail", "retry")
    lab.signal(fork, "open")
    assert lab.resume(fork, park=True).status == "waiting"
    with pytest.raises(LinkGone):
        lab.engine.use_link(old, YES)
    lab.engine.use_link(*tokens(lab), {"ok": False})
    assert lab.resume(fork).output in ({"ok": False}, [{"ok": False}])


def test_an_answer_is_void_if_it_came_just_before_its_link_was_revoked(lab, monkeypatch):
    [old] = sent(lab, asking(10, action="w.put"), ASK)
    lab.cancel("r")
    lab.fork("r", id="f", file=lab.flow(flow(asking(9000, action="w.put"), ASK)), queue=True)
    commit, server = lab.engine._store.commits.commit, Backend(lab.folder / "store.db")

    def answering_first(*changes):
        monkeypatch.setattr(lab.engine._store.commits, "commit", commit)
        server.use_link(old, YES)
        return commit(*changes)

    monkeypatch.setattr(lab.engine._store.commits, "commit", answering_first)
    assert lab.resume("f", park=True).status == "waiting"
    lab.engine.use_link(*tokens(lab), YES)
    assert lab.resume("f").status == "completed"
    lab.complete(server.close())


def test_a_link_outlives_the_redoing_of_a_later_step_and_any_number_of_forks(lab):
    [token] = sent(lab, asking(10), step("between"), ASK)
    for _ in range(2):
        lab.cancel(lab.list()[0].id)
        fork = lab.fork("r", from_="between", park=True)
    lab.engine.invitation(token)
    lab.cancel(fork.id)
    lab.fork("r", from_="mail", queue=True)
    with pytest.raises(LinkGone):
        lab.engine.invitation(token)


@pytest.mark.parametrize("is_early", [False, True])
@pytest.mark.parametrize("wait", [ASK | {"id": "hear"}, {"id": "remind", "repeat": 1, "steps": [ASK]}])
@pytest.mark.parametrize("how", ["upgrade", "fork"])
def test_a_link_follows_the_only_wait_for_its_event_through_an_edit(lab, how, wait, is_early):
    [token] = sent(lab, asking(10), GATE, ASK)
    if is_early:
        lab.engine.use_link(token, YES)
    id = mended(lab, how, asking(10), GATE, wait)
    if not is_early:
        lab.engine.use_link(token, YES)
    lab.signal(id, "open")
    assert lab.resume(id, park=True).status == "completed"


@pytest.mark.parametrize("is_early", [False, True])
@pytest.mark.parametrize("how", ["upgrade", "fork"])
def test_an_edit_that_hides_which_wait_a_link_is_for_must_say(lab, how, is_early):
    [token] = sent(lab, asking(10), GATE, ASK)
    if is_early:
        lab.engine.use_link(token, YES)
    steps = asking(10), GATE, ASK | {"id": "one"}, ASK | {"id": "other"}
    with pytest.raises(playhead.InvalidInput, match="--rename ask=NEW"):
        mended(lab, how, *steps)
    id = mended(lab, how, *steps, drop=["ask"])
    with pytest.raises(LinkGone):
        lab.engine.use_link(token, YES)
    lab.signal(id, "open")
    lab.resume(id, park=True)
    assert lab.snapshot(id)["nodeStates"]["one"]["status"] == "waiting"


@pytest.mark.parametrize("how", ["failed", "dropped"])
def test_a_link_does_not_outlive_the_work_that_sent_it(lab, how):
    lab.trouble(mail="error" if how == "failed" else "")
    [old] = sent(lab, asking(10), ASK)
    if how == "dropped":
        lab.cancel("r")
    lab.fork("r", file=lab.flow(flow(asking(9000) | {"id": "other"}, ASK)), drop=["mail"], park=True)
    with pytest.raises(LinkGone):
        lab.engine.use_link(old, YES)


def test_a_link_of_a_round_ends_with_it_though_its_states_have_moved(lab):
    states = {"tell": {"steps": [asking(10)], "next": "hear"}, "hear": {"steps": [ASK], "next": "tell"}}
    [old] = sent(lab, rounds := {"id": "rounds", "states": states})
    fork = mended(lab, "fork", {"id": "group", "steps": [rounds]})
    lab.signal(fork, "go", YES)
    lab.resume(fork, park=True)
    with pytest.raises(LinkGone):
        lab.engine.use_link(old, YES)


def test_only_a_wait_under_way_keeps_its_links_if_its_event_is_renamed(lab):
    [token] = sent(lab, asking(10), GATE, ASK)
    steps = asking(10), GATE, ASK | {"wait_for": "other"}
    with pytest.raises(playhead.InvalidInput, match="--drop ask"):
        mended(lab, "upgrade", *steps)
    lab.signal("r", "open")
    lab.resume("r", park=True)
    successor = mended(lab, "upgrade", *steps)
    lab.engine.use_link(token, YES)
    assert lab.resume(successor).output == YES


def test_an_expired_link_is_no_reason_to_refuse_an_edit(lab):
    sent(lab, asking(10, "${{ link('go', to='kim', expires=0) }}"), GATE, ASK)
    assert mended(lab, "upgrade", asking(10), GATE, ASK | {"id": "one"}, ASK | {"id": "other"})


def test_a_link_survives_a_fork_whose_ledger_does_not_say_what_sent_it(lab, monkeypatch):
    [token] = sent(lab, asking(10), ASK)
    lab.cancel("r")
    with monkeypatch.context() as patch:
        patch.setattr("playhead.lineage.compiling.link_ids", lambda started: None)
        lab.cancel(lab.fork("r", park=True).id)
    fork = lab.fork("r", park=True)
    lab.engine.use_link(token, YES)
    assert lab.resume(fork.id).output == YES


def test_a_link_lasts_from_the_attempt_that_got_it_out(lab):
    lab.trouble(mail="unavailable")
    mail = sending(
        "mail", "${{ link('go', to='kim', expires='1h') }}", retry={"delay": "2h", "max_delay": "2h"}
    )
    sent(lab, mail, ASK)
    lab.close()
    later = lab.engine._clock() + 3 * 3_600_000
    lab.engine = Backend(lab.folder / "store.db")
    lab.engine._clock = lambda: later
    lab.resume("r", park=True)
    lab.engine.use_link(*tokens(lab), YES)


def test_the_audit_and_the_history_say_who_did_what_and_why(lab):
    lab.trouble(pay="lost")
    with playhead.acting("kim"):
        lab.complete(as_now(lab.engine.deploy(lab.flow(flow(step("pay"), ASK)))))
        lab.complete(as_now(lab.engine.run("flow.yaml", id="r")))
    with playhead.acting("lee", "the bank says so"):
        lab.complete(as_now(lab.engine.settle("r", "pay", "succeeded")))
        lab.complete(as_now(lab.engine.cancel("r")))
    said = [(e["type"], e["actor"], e.get("note")) for e in lab.events("r") if "actor" in e]
    why = "the bank says so"
    assert said == [("run_started", "kim", None), ("settled", "lee", why), ("cancel_requested", "lee", why)]
    assert sorted((deed.actor, deed.action) for deed in lab.audit()) == [
        ("kim", "deploy"),
        ("kim", "start"),
        ("lee", "cancel"),
        ("lee", "settle"),
    ]
    assert [deed.reason for deed in lab.audit(actor="lee", since="1h")] == [why, why]


def as_now(coroutine):
    """The lab's loop has a context of its own."""
    actor, reason = playhead.values.acting.who()

    async def within():
        with playhead.acting(actor, reason):
            return await coroutine

    return within()


def test_delete_leaves_none_of_a_lineage_s_bytes_but_that_it_happened(lab):
    private = "${{ inputs.who }}"
    text = flow(
        {"id": "tell", "emit": "told", "with": {"who": private}}, ASK, step("last"), inputs={"who": "string"}
    )
    lab.trouble(last="error")
    for id, who in (("r", "erase-me"), ("other", "keep-me")):
        lab.run(lab.flow(text), {"who": who}, id=id, park=True)
    assert "Cancel it first" in str(lab.delete(["r"])["r"])
    with playhead.acting(reason="erase-me asked"):
        lab.complete(as_now(lab.engine.signal("r", "go", YES | {"by": "erase-me"})))
    lab.resume("r")
    fork = lab.fork("r")
    done = lab.do("file.write", {"path": "note.txt", "content": "erase-me"})
    assert lab.delete(["r"], dry_run=True) == {"r": ["r", fork.id]}
    assert lab.delete([fork.id, "r", done.id])[done.id] == [done.id]
    stored = b"".join(path.read_bytes() for path in lab.folder.glob("store.db*") if path.is_file())
    assert (b"erase-me" in stored, b"keep-me" in stored) == (False, True)
    assert [run.id for run in lab.list()] == ["other"]
    assert {deed.action for deed in lab.audit() if deed.run in ("r", fork.id)} == {
        "start",
        "signal",
        "fork",
        "delete",
    }


def test_a_later_step_that_reads_a_link_back_does_not_record_it(lab):
    keep = {"id": "keep", "run": 'echo "$L" > kept', "env": {"L": LINK}}
    sent(lab, keep, {"id": "pause", "wait_for": "open"}, {"id": "read", "run": "cat kept"}, ASK)
    lab.signal("r", "open")
    lab.resume("r", park=True)
    assert lab.snapshot("r")["nodeStates"]["read"]["output"] == "https://flows.example.com/links/***"


def test_each_approver_answers_one_of_several_waits(lab):
    def mail(to, ok):
        return sending(f"{to}_{ok}", f"${{{{ link('go', to='{to}', payload={{'ok': {ok}}}) }}}}")

    mails = mail("kim", "true"), mail("kim", "false"), mail("lee", "true")
    yes, no, other = sent(lab, *mails, ASK, ASK | {"id": "again"}, output="${{ steps.again.actor }}")
    lab.engine.use_link(yes, None)
    with pytest.raises(LinkGone):
        lab.engine.use_link(no, None)
    lab.engine.use_link(other, None)
    assert lab.resume("r").output == "lee"


def test_an_action_does_not_act_in_the_name_of_whoever_started_its_run(lab):
    asks = "\n@playhead.action\nasync def asks():\n    return playhead.values.acting.who()[1]\n"
    (path := lab.folder / "world.py").write_text(path.read_text() + asks)
    with playhead.acting("kim", "mine"):
        run = lab.complete(as_now(lab.engine.run(lab.flow(flow({"id": "a", "action": "w.asks"})))))
    assert (run.status, run.output) == ("completed", None)
