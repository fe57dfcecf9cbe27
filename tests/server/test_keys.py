"""Who gets into a collector, and whom a client trusts."""

import json
import os
import re
import shutil
import socket
import ssl
import stat
import threading
from pathlib import Path

import pytest

from support.client import Client, Refused, connect, send_run
from support.collector import COLLECTOR, Collector
from support.delivery import Producer, numbers_in, sample_run, saved_path
from support.format import frame, pb
from support.programs import PAGEIN, pagein, require, run, wait_for


@pytest.fixture
def collector():
    with Collector() as started:
        yield started


def keys():
    return Path.home() / ".config/pagein"


def elsewhere(folder="elsewhere"):
    """The environment of another account."""
    return {**os.environ, "XDG_CONFIG_HOME": str(Path(folder).absolute())}


def test_the_first_start_makes_private_keys_that_every_collector_shares(collector):
    send_run(collector, sample_run())
    assert f"scp '{keys()}/send.key'" in collector.log()
    for path in [keys(), *keys().rglob("*"), collector.data, *collector.data.iterdir()]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path
    with Collector() as second:
        assert (len(collector.runs()), len(second.runs())) == (1, 0)
        assert "scp" not in second.log()


def test_the_printed_copies_let_one_account_use_two_collectors():
    folder = Path("elsewhere/pagein")
    folder.mkdir(parents=True)
    with Collector("--keys", "one") as one, Collector("--keys", "two") as two:
        for each in one, two:
            refused = pagein("runs", "--host", each.host, env=elsewhere(), status=1).stderr
            assert ("under a new name" in refused) == (each is two)
            assert "Each client needs one" in each.log()
            for key, copy in re.findall(r"scp '(.*)' HOST:.config/pagein/(.*)", each.log()):
                shutil.copy(key, folder / copy)
        for each in one, two:
            pagein("push", sample_run().save("run"), "--host", each.host, env=elsewhere())
            pagein("rm", each.url(), env=elsewhere())


def test_a_client_that_keeps_trying_is_logged_once(collector):
    for _ in range(3):
        pagein("runs", "--host", collector.host, "--insecure", status=1)
    assert collector.log().count("refused 127.0.0.1") == 1


@pytest.mark.parametrize("groups, expected", [("", "X25519"), ("Groups = P-384", "secp384r1")])
def test_the_key_exchange_is_the_one_that_the_system_chooses(groups, expected):
    Path("tls.cnf").write_text("openssl_conf = init\n[init]\nssl_conf = ssl\n"
                               f"[ssl]\nsystem_default = tls\n[tls]\nMinProtocol = None\n{groups}")
    settings = {**os.environ, "OPENSSL_CONF": str(Path("tls.cnf").absolute())}
    with Collector(env=settings) as collector:
        shown = run(require("openssl"), "s_client", "-brief", "-connect", collector.host,
                    env={**os.environ, "OPENSSL_CONF": os.devnull}, status=None).stderr
        assert expected in shown


def test_each_key_does_only_its_own_job(collector):
    sample = sample_run()
    send_run(collector, sample)
    for key, request in [("read.key", {"header": sample.header}),
                         ("send.key", {"read_run": pb.ReadRun()}),
                         ("send.key", {"list_runs": pb.ListRuns()}),
                         ("send.key", {"remove_run": pb.RemoveRun(run=1)}),
                         ("read.key", {"remove_run": pb.RemoveRun(run=1)})]:
        with Client(collector.port, [key]) as client, pytest.raises(Refused, match="KEY"):
            client.send(**request)
            client.receive()
    assert len(collector.runs()) == 1


def test_strangers_get_nothing(collector):
    send_run(collector, sample_run(label=b"private"))
    for first, cause in [({"hello": pb.Hello(protocol_version=1, secrets=[bytes(32)])}, "KEY"),
                         ({"hello": pb.Hello(protocol_version=1, secrets=[b""])}, "KEY"),
                         ({"hello": pb.Hello(protocol_version=3)}, "VERSION"),
                         ({"hello": pb.Hello(secrets=[bytes(5000)])}, "LIMIT"),
                         ({"list_runs": pb.ListRuns()}, "MALFORMED")]:
        with Client(collector.port, greet=False) as client:
            client.send(frame(**first), list_runs=pb.ListRuns())
            with pytest.raises(Refused, match=cause):
                client.receive()
            assert client.receive() is None
    with pytest.raises(ssl.SSLError):
        connect(collector.port, ssl.TLSVersion.TLSv1_2)
    assert "--insecure" in pagein("runs", "--host", collector.host, "--insecure", status=1).stderr
    message = pagein("runs", "--host", collector.host, env=elsewhere(), status=1).stderr
    assert "elsewhere/pagein has no key to read" in message


def test_an_impostor_is_told_nothing(collector):
    with Collector("--keys", "other"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("other/collector/identity.pem")
    heard = []

    def listen(listener):
        with context.wrap_socket(listener.accept()[0], server_side=True) as peer:
            heard.append(peer.recv(1000))

    context.num_tickets = 0
    for options in [], ["--key-file", keys() / "read.key"]:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=listen, args=[listener])
            thread.start()
            host = f"127.0.0.1:{listener.getsockname()[1]}"
            assert "belongs to" in pagein("runs", "--host", host, *options, status=1).stderr
            thread.join()
    assert heard == [b"", b""]


def test_one_account_holds_the_keys_of_several_collectors():
    with Collector("--keys", "remote") as remote:
        keys().mkdir(parents=True)
        shutil.copy("remote/read.key", keys())
        with Collector() as local:
            assert remote.runs() == local.runs() == []
            assert "read-2.key" in local.log()


def test_keys_are_added_and_revoked_while_it_runs(collector):
    send_run(collector, sample_run())
    pagein("key", "add", "desk", "--read")
    assert "already" in pagein("key", "add", "desk", "--read", "-o", "b.key", status=1).stderr
    assert "cannot name" in pagein("key", "add", "a]\n[b", "--read", "-o", "b.key", status=2).stderr
    assert [(row["name"], row["rights"]) for row in json.loads(
        pagein("key", "list", "--json").stdout)] == [("send", "send"), ("read", "read"),
                                                     ("desk", "read")]
    with Client(collector.port, [Path("desk.key").absolute()]) as client:
        client.send(list_runs=pb.ListRuns(watch=True))
        assert len(client.next_list()) == 1
        pagein("key", "revoke", "desk")
        with pytest.raises(Refused, match="revoked"):
            client.rest()
    assert "revoked" in pagein("runs", "--host", collector.host, "--key-file", "desk.key",
                               status=1).stderr
    shutil.copy("desk.key", keys())
    assert len(collector.runs()) == 1


def test_a_key_is_read_however_it_was_saved(collector):
    text = (keys() / "read.key").read_text()
    for spelling in [text.replace("\n", "\r\n").encode("utf-8-sig"),
                     ("\n# mine\n" + text.replace("\n", " \t\n\n  ")).encode(),
                     text.replace("\n", " ; mine\n").replace("=1 ", '="1" ').encode(),
                     text.replace("\n", "\r").replace("=", " = ").strip().encode()]:
        Path("copy.key").write_bytes(spelling)
        assert collector.runs("--key-file", "copy.key") == []

    for spelling, message in [(text.replace("version=1", "version=2"), "newer pagein"),
                              (text[:-10], "`secret` is not 64"), ("", "not a pagein key")]:
        Path("copy.key").write_text(spelling)
        assert message in pagein("runs", "--host", collector.host, "--key-file", "copy.key",
                                 status=1).stderr
    Path("copy.key").write_text(text, "utf-16")
    assert "in UTF-8" in pagein("runs", "--host", collector.host, "--key-file", "copy.key",
                                status=1).stderr


def test_a_keyring_that_is_newer_or_of_another_identity_is_refused():
    for folder in "one", "other":
        Collector("--keys", folder).stop()
    command = COLLECTOR, "--listen", "127.0.0.1:0", "--keys", "one"
    shutil.copy("other/collector/identity.pem", "one/collector")
    assert "another identity" in run(*command, status=1).stderr
    keyring = Path("one/collector/keyring")
    keyring.write_text(keyring.read_text().replace("version=1", "version=2"))
    assert "newer pagein" in run(*command, status=1).stderr


@pytest.mark.parametrize("options, cause", [([], "has no key to send"),
                                            (["--key-file", "absent.key"], "No such file"),
                                            (["--key-file", "read.key"], "a key to send")])
def test_a_producer_without_its_key_saves_the_run(collector, options, cause):
    shutil.copy(keys() / "read.key", ".")
    with Producer("--host", collector.host, *options, env=elsewhere()) as producer:
        producer.add(10)
        messages = producer.finish()
    assert cause in messages
    assert numbers_in(saved_path(messages)) == list(range(1, 11))
    assert collector.runs() == []


def test_insecure_needs_no_key_and_says_so():
    with Collector("--insecure") as collector:
        wait_for(lambda: "anyone who reaches this port" in collector.log(), "the warning")
        with Producer("--host", collector.host, "--insecure", env=elsewhere()) as producer:
            producer.add(10)
            assert producer.finish() == ""
        assert collector.runs()[0]["events"] == 10
        pagein("rm", collector.url(), "--insecure", env=elsewhere())
        assert collector.runs("--insecure") == []


def test_a_new_key_goes_to_a_stream_or_to_a_new_file_and_is_whole_or_absent():
    with Collector() as collector:
        made = pagein("key", "add", "piped", "--read", "-o", "-")
        Path("piped").write_text(made.stdout)
        pagein("runs", "--host", collector.host, "--key-file", "piped")
        assert made.stdout.split("secret=")[1].strip() not in made.stderr + collector.log()
    Path("link").symlink_to("absent")
    for path in "piped", "link", "/dev/full":
        pagein("key", "add", "other", "--read", "-o", path, status=1)
    run("sh", "-c", f"{PAGEIN} key add other --read -o - >/dev/full", status=1)
    run("sh", "-c", f"trap '' XFSZ; ulimit -f 0; {PAGEIN} key add other --read", status=1)
    assert Path("piped").read_text() == made.stdout
    assert not [*Path().glob("*.key"), *Path().glob("pagein-part-*"), *Path().glob("absent")]
    assert "other" not in pagein("key", "list").stdout
    assert "are for `pagein key add`" in pagein("key", "list", "-o", "list", status=2).stderr
