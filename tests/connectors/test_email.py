import asyncio
import socket
import ssl
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from ipaddress import ip_address

import pytest
from aiosmtpd.smtp import SMTP, AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PASSWORD = "correct horse"
LETTER = {"from": "shop@example.com", "to": "ada@example.com", "subject": "Hello", "text": "Hi"}


class Office:
    """A real SMTP server on the bench's event loop."""

    def __init__(self, bench):
        self.bench = bench
        self.envelopes = []
        self.after_data = "250 queued"
        self.at_recipient = {}
        self.server = None

    def open(self, implicit=None, **options):
        async def listen():
            loop = asyncio.get_running_loop()
            return await loop.create_server(
                lambda: SMTP(self, hostname="office", **options), "127.0.0.1", 0, ssl=implicit
            )

        self.server = self.bench.wait(listen())
        self.port = self.server.sockets[0].getsockname()[1]

    def send(self, changes=(), timeout=20, **config):
        if not self.server:
            self.open()
        connectors = {"mail": {"use": "email", "config": {"host": "127.0.0.1", "port": self.port, **config}}}
        step = {"action": "mail.send", "with": "${{ inputs.all }}", "timeout": timeout}
        return self.bench.step(step, inputs={"all": LETTER | dict(changes)}, connectors=connectors)

    def message(self):
        return message_from_bytes(self.envelopes[-1].content, policy=policy.default)

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return await self._answer(self.at_recipient.get(address, "250 OK"), server)

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return await self._answer(self.after_data, server)

    async def _answer(self, answer, server):
        if answer == "drop":
            server.transport.abort()
        if answer in ("drop", "hang"):
            await asyncio.Event().wait()
        return answer


@pytest.fixture
def office(bench):
    office = Office(bench)
    yield office
    office.server.close()


@pytest.fixture
def tls(bench, monkeypatch):
    """A server's context, whose certificate this process trusts."""
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=office"),
        datetime.now(UTC),
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path = bench.write("office.pem", certificate.public_bytes(pem) + private)
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


def test_a_whole_message_arrives(office, bench):
    bench.write("out/Rechnung ä.pdf", b"%PDF\x00\xff")
    result = office.send(
        {
            "from": "Café Müller <shop@example.com>",
            "to": ['"Lovelace, Ada" <ada@example.com>', "J. Doe <j@example.com>, k@müller.example\n"],
            "cc": "ada@example.com",
            "bcc": ["audit@example.com"],
            "reply_to": "help@example.com",
            "subject": "Grüße " * 30 + "\n",
            "text": "é\n.\n..\nend",
            "html": "<p>é</p>",
            "attachments": ["out/Rechnung ä.pdf", {"name": "rows.csv", "content": "a,é"}],
        }
    )
    recipients = ["ada@example.com", "j@example.com", "k@xn--mller-kva.example", "audit@example.com"]
    [envelope], message = office.envelopes, office.message()
    assert result.result == {"message_id": message["Message-ID"], "recipients": recipients}
    assert (envelope.mail_from, envelope.rcpt_tos) == ("shop@example.com", recipients)
    assert envelope.content.isascii() and b"audit" not in envelope.content
    assert (message["From"], message["Reply-To"]) == ("Café Müller <shop@example.com>", "help@example.com")
    assert [address.display_name for address in message["To"].addresses] == ["Lovelace, Ada", "J. Doe", ""]
    assert message["Subject"] == ("Grüße " * 30).strip()
    assert message.get_body(["plain"]).get_content().splitlines() == ["é", ".", "..", "end"]
    assert message.get_body(["html"]).get_content().strip() == "<p>é</p>"
    assert [(part.get_filename(), part.get_content()) for part in message.iter_attachments()] == [
        ("Rechnung ä.pdf", b"%PDF\x00\xff"),
        ("rows.csv", "a,é"),
    ]


def test_a_line_that_is_a_dot_does_not_end_the_message(office):
    office.send({"text": "one\r.\r\n.\nQUIT"})
    assert office.message().get_content().splitlines() == ["one", ".", ".", "QUIT"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"subject": "Hi\r\nBcc: eve@example.com"}, "the subject holds a line break"),
        ({"subject": "Hi\u2028Bcc: eve@example.com"}, "the subject holds a line break"),
        ({"to": "ada@example.com\nBcc: eve@example.com"}, "to holds a line break"),
        ({"from": "=?utf-8?q?a=0ABcc:_eve@example.com?= <shop@example.com>"}, "from h"),
        ({"attachments": [{"name": "a\nBcc: eve@example.com", "content": ""}]}, "name holds a line break"),
        ({"attachments": [{"name": "=?utf-8?q?a=0Ab?=", "content": ""}]}, "would decode"),
        ({"attachments": [{"content": "x"}]}, "has a name"),
        ({"to": "ada@example.com; bob@example.com"}, "commas between addresses"),
        ({"to": "Lovelace, Ada <ada@example.com>"}, "not an address"),
        ({"to": "ada@"}, "not an address"),
        ({"to": []}, "no recipient"),
        ({"from": "a@example.com, b@example.com"}, "one address"),
    ],
)
def test_what_would_change_the_message_is_refused(office, changes, words):
    result = office.send(changes)
    assert (result.code, office.envelopes) == ("invalid_input", [])
    assert words in result.message


def test_a_subject_that_looks_encoded_stays_text(office):
    subject = "=?utf-8?q?Hi=0ABcc:_eve@example.com?="
    office.send({"subject": subject})
    assert (office.message()["Subject"], office.message()["Bcc"]) == (subject, None)


def test_a_missing_attachment_sends_nothing(office):
    assert (office.send({"attachments": ["gone.pdf"]}).code, office.envelopes) == ("not_found", [])


@pytest.mark.parametrize(
    ("answer", "code"),
    [("550 no such user", "invalid_input"), ("450 later", "unavailable"), ("drop", "unavailable")],
)
def test_one_refused_recipient_stops_the_message_for_all(office, answer, code):
    office.at_recipient["bob@example.com"] = answer
    result = office.send({"cc": "bob@example.com"})
    assert (result.outcome, result.code, office.envelopes) == ("failed", code, [])


@pytest.mark.parametrize(
    ("answer", "outcome", "code"),
    [
        ("451 try later", "failed", "unavailable"),
        ("552 too big", "failed", "too_large"),
        ("554 spam", "failed", "invalid_input"),
        ("what?", "ambiguous", "connection_lost"),
        ("drop", "ambiguous", "connection_lost"),
        ("hang", "ambiguous", "timeout"),
    ],
)
def test_the_answer_to_the_data_decides_and_nothing_is_sent_twice(office, answer, outcome, code):
    office.after_data = answer
    result = office.send(timeout=1 if answer == "hang" else 20)
    assert (result.outcome, result.code, len(office.envelopes)) == (outcome, code, 1)


def test_a_message_that_outlasts_its_attempt_is_made_known(office):
    office.after_data, told = "hang", []
    office.open()
    connectors = {"mail": {"use": "email", "config": {"host": "127.0.0.1", "port": office.port}}}
    attempt = office.bench.attempt({"action": "mail.send", "with": LETTER}, connectors=connectors)
    attempt.on_overrun = told.append
    assert office.bench.cancelled(attempt, lambda: office.envelopes) is None
    assert [answer.done() for answer in told] == [False]


def test_a_timeout_before_the_data_has_failed(office):
    office.at_recipient["ada@example.com"] = "hang"
    result = office.send(timeout="100ms")
    assert (result.outcome, result.code) == ("failed", "unavailable")


def test_no_server_is_unavailable(office):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = office.send(port=unused.getsockname()[1])
    assert (result.outcome, result.code) == ("failed", "unavailable")


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_it_logs_in_after_starttls_and_hides_the_password(office, tls, monkeypatch):
    def authenticator(server, session, envelope, mechanism, login):
        refusal = f"535 not {login.password.decode()}"
        accepted = (login.login, login.password) == (b"shop", PASSWORD.encode())
        return AuthResult(success=accepted, handled=False, message=None if accepted else refusal)

    office.open(tls_context=tls, require_starttls=True, auth_required=True, authenticator=authenticator)
    login = {"tls": True, "user": "shop", "password": "${{ secrets.SMTP }}"}
    monkeypatch.setenv("SMTP", PASSWORD)
    assert office.send(**login).outcome == "succeeded"
    monkeypatch.setenv("SMTP", "wrong horse")
    result = office.send(**login)
    assert (result.code, result.details) == ("unauthorized", {"status": 535, "reply": "not ***"})


def test_a_certificate_must_be_trusted(office, tls, monkeypatch):
    office.open(implicit=tls)
    assert office.send(tls="implicit").outcome == "succeeded"
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "CERTIFICATE_VERIFY_FAILED" in office.send(tls="implicit").message
    assert len(office.envelopes) == 1


def test_it_never_falls_back_to_plain_text(office):
    assert ("does not offer STARTTLS" in office.send(tls=True).message, office.envelopes) == (True, [])


def test_a_domain_is_spelled_by_idna_2008(office):
    result = office.send({"to": ["a@faß.example", "b@Bücher.example", "c@Plain_Host.example"]})
    spelled = ["a@xn--fa-hia.example", "b@xn--bcher-kva.example", "c@Plain_Host.example"]
    assert result.result["recipients"] == office.envelopes[0].rcpt_tos == spelled
    assert office.send({"to": "a@ex\u200dample.example"}).code == "invalid_input"


def test_a_file_is_attached_with_its_name_and_type(bench, office):
    file = bench.file(b"%PDF\xff", "invoice") | {"media_type": "application/pdf"}
    office.send({"attachments": [file, {"name": "March.pdf", "path": file}]})
    attached = [
        (a.get_filename(), a.get_content_type(), a.get_content()) for a in office.message().iter_attachments()
    ]
    assert attached == [(name, "application/pdf", b"%PDF\xff") for name in ("invoice", "March.pdf")]
    bench.files.clear()
    assert (office.send({"attachments": [file]}).code, len(office.envelopes)) == ("not_found", 1)
