"""Debian's nginx, Redis and PostgreSQL answer their own clients from their images, under runc."""

import json
import signal

import pytest

from support.bundles import image_parts
from support.images import SERVERS, ask_image, installed_servers
from support.programs import PAGEIN


@pytest.fixture(scope="module")
def host():
    with installed_servers() as installed:
        yield installed


@pytest.mark.parametrize("name, recorder, stop", [
    ("nginx", "ptrace", "SIGTERM"), ("nginx", "ebpf", "SIGQUIT"), ("nginx", "valgrind", "SIGINT"),
    ("Redis", "ptrace", "SIGINT"), ("Redis", "ebpf", "SIGTERM"), ("Redis", "valgrind", "SIGTERM"),
    ("PostgreSQL", "ptrace", "SIGINT"), ("PostgreSQL", "valgrind", "SIGTERM")])
def test_a_server_answers_from_its_image(host, name, recorder, stop):
    server = SERVERS[name]
    host.record(server, recorder, signal.Signals[stop])
    said = host.footprint(*server.options, "--oci", "a.oci", "--stop-signal", stop).stderr
    assert "background" not in said and "cannot be listed" not in said
    assert server.answer in ask_image("a.oci", server.ready, server.question)
    _, layer = image_parts("a.oci")
    assert {member.size for member in layer if member.name.endswith(".log")} <= {0}


def test_nginx_passes_its_check_unless_its_page_is_left_out(host):
    server = SERVERS["nginx"]
    host.record(server, "ptrace")
    checking = "--json", "--check", "--ready", server.ready.replace("-f", "-"), "--client"
    assert json.loads(host.footprint(*checking, server.question).stdout)["missed"] == []
    verdict = json.loads(host.footprint("--exclude", "*.html", *checking, server.question,
                                        status=1).stdout)
    assert [row["path"] for row in verdict["missed"]] == ["/var/www/html/index.nginx-debian.html"]
    assert "/var/log/nginx/error.log" in [each["source"] for each in verdict["messages"]]


def test_postgresql_starts_through_its_plan_as_its_own_user(host):
    server = SERVERS["PostgreSQL"]
    host.record(server, "ebpf")
    assert "--data '/var/lib/database'" in host.footprint("--tar", "/dev/null", status=1).stderr
    host.run(PAGEIN, "prefetch", "make", "run.pagein", "-o", "plan")
    result = host.footprint(
        *server.options, "--plan", "plan", "--user", "postgres",
        "--entrypoint", server.command[-3], "--cmd", "-D /var/lib/database", "--oci", "a.oci",
        "--check", "--ready", server.ready, "--client",
        "setpriv --reuid postgres psql -X -h $PAGEIN_ROOT/run/postgresql -c 'table kept'")
    assert "The server answered" in result.stdout and "changed" not in result.stderr
    assert server.answer in ask_image("a.oci", server.ready, server.question)
