"""What is private stays out of a bundle, and what only looks so goes in. No secret is real."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest

from support.bundles import Uses, image_parts, lay_out, record, statuses, within
from support.programs import pagein, require, run

BY_NAME = """
    .env .env.staging .env.test.local .env-old prod.env .envrc .netrc.bak .pgpass .bash_history
    .psql_history .local/share/fish/fish_history .config/pagein/clickhouse .config/pagein/any/file
    xdg/pagein/clickhouse xdg/pagein/send.key .aws/credentials .azure/msal_token_cache.json
    .config/gcloud/legacy_credentials/me/adc.json .kube/config-prod .docker/config.json .s3cfg
    terraform.tfstate .cargo/credentials.toml .config/gh/hosts.yml .subversion/auth/svn.simple/1
    secrets.yaml secrets.prod.json config/master.key store.jceks profile/logins.json
    etc/apt/auth.conf.d/a.conf .ssh/id_rsa.old""".split()

# The tokens are put together here, so that no scanner takes this file for a leak.
BY_CONTENT = {
    "app.yml": "db:\n  user: app\n  password: hunter2  # rotate\n",
    "app.ini": "[db]\nPassword = x\n",
    "app.json": '{"url": "/x", "client_secret":"abc", "n": 1}',
    "app.toml": 'passphrase = "two words"\n',
    "app.xml": "<server><password>hunter2</password></server>",
    "NuGet.Config": '<add key="ClearTextPassword" value="hunter2" />',
    "app.properties": "spring.datasource.password=hunter2\n",
    "service.conf": "dsn = host=db password=hunter2 user=app\n",
    "redis.conf": "port 1\nrequirepass hunter2\n",
    "wg0.conf": "[Interface]\nPrivateKey = " + "A1b" * 14 + "c=\n",
    "cluster.yaml": "users:\n- user:\n    client-key-data: " + "LS0t" * 9 + "\n",
    ".bashrc": "export STRIPE_KEY=made1up2key3\n",
    "api.cfg": "api_token: made-up-0123\n",
    "repo/.git/config": '[remote "origin"]\n\turl = https://me:hunter2@example.org/a.git\n',
    "ci/.git/config": "[http]\n\textraheader = AUTHORIZATION: basic bWFkZTp1cA==\n",
    "logins": "machine example.org login me password hunter2\n",
    "users": "me:$6$salt$hash:1::::::\n",
    "settings.py": 'SECRET_KEY = "made-up"\n',
    "deploy.py": 'client("ghp_' + "a1" * 18 + '")\n',
    "notes.md": "Use AKIA" + "A1" * 8 + " for now.\n",
    "identity": "# made up\nAGE-SECRET-" + "KEY-1" + "Q" * 58 + "\n",
    "env.sh": "export API_KEY=Made4Up5Key6Value\n",
    "client.py": 'password = "Made4Up5Key6Value"\n',
    "wp-config.php": "<?php define('DB_PASSWORD', 'Made4Up5Key6Value');\n",
    "tls.yaml": "tls.key: LS0tLS1CRUdJTi" + "BQUklWQVRFIEtFWS" + "A" * 60 + "\n",
    "manifest.yaml": "kind: Secret\nmetadata:\n  name: a\ndata:\n  a: YQ==\n",
    "spaces.ini": "password = three long words\n",
    "dollar.ini": "password=$ecr3tMadeUp\n",
    "dsn.yml": "mysql: app:hunter2@tcp(db:3306)/app\n",
    "pgpass.conf": "db:5432:app:me:hunter2\n",
    "db_password": "hunter2\n",
    "token.txt": "abc\n",
    "elsewhere/clickhouse": "writer:two words\n",
    "given-to-me": "# from the operator\n[pagein key]\nversion=1\n",
}
ONLY_IF_PRIVATE = {"login": "writer:hunter2\n", "mail.conf": "password: three long words\n",
                   "bot.ini": "token = abcdef\n"}
ORDINARY = {
    "secrets.py": "def token_hex(count):\n    token = token_bytes(count)\n    return token.hex()\n",
    "token.py": 'NAME = 1\npassword = "a default"\n',
    "credentials.py": "password = None\nsecret = self.secret\n",
    "labels.properties": "password = Enter your password\n",
    "fields.json": '["password", "confirmation"]', "run.sh": "PASSWORD=$2\nTOKEN=$token2\n",
    "history.py": "x\n", "environment": "LANG=C\n", ".env.example": "DB_PASSWORD=changeme\n",
    "app/.env/bin/activate": "x\n", "id_rsa.pub": "ssh-rsa AAAA\n", "pagein/README": "A tool.\n",
    ".aws/config": "region = eu\n", ".ssh/known_hosts": "host ssh-rsa AAAA\n",
    "root.key": ". IN DNSKEY 257 3 8 AwEAAa\n", "etc/passwd": "root:x:0:0:root:/root:/bin/sh\n",
    "etc/nsswitch.conf": "passwd: files\n", "pam": "password required pam_unix.so\n",
    "indirect.yml": "password: ${DB_PASSWORD}\nsecret: '{{ vault }}'\npassword_file: a\n"
                    "token: null\napi_key:\n  from: env\nurl: pg://me:${PW}@db\npwd: /srv\n",
    "sample.conf": "# password = secret\n;token = abcdefgh1\npassword = \"\"\n",
    "nginx.conf": "proxy_pass http://127.0.0.1:8080;\nfastcgi_pass localhost:9000;\n",
    "model.json": '{"eos_token": "<|end|>", "pad_token": "padding", "max_tokens": 12345678}',
    "package.json": '{"dependencies": {"jsonwebtoken": "^9.0.0", "secret": "~1.2.3"}}',
    "strings.json": '{"password": "Enter your password"}', "address": "localhost:8080\n",
    "lib/site-packages/tests/config.ini": "password = example\n", "go.env": "GOTOOLCHAIN=auto\n",
}


def secrets_in(tree, *options):
    Uses().use_tree(tree).save("run.pagein")
    return {os.path.relpath(path, tree) for path, status in statuses("run.pagein", *options).items()
            if status == "secret"}


def lay_out_texts(texts, mode=0o644, encode=str.encode):
    lay_out({name: encode(text) for name, text in texts.items()}, "tree")
    for name in texts:
        os.chmod(f"tree/{name}", mode)


def private_key(*options):
    return run(require("openssl"), "genpkey", "-algorithm", "ed25519", *options).stdout


def test_each_kind_stays_out_of_each_form_of_bundle():
    lay_out_texts({**dict.fromkeys(BY_NAME, "x y\n"), **BY_CONTENT, **ORDINARY})
    lay_out_texts({f"shared/{name}": text for name, text in ONLY_IF_PRIVATE.items()})
    lay_out_texts(ONLY_IF_PRIVATE, 0o600)
    assert secrets_in("tree") == {*BY_NAME, *BY_CONTENT, *ONLY_IF_PRIVATE}

    pagein("footprint", "run.pagein", "--dir", "out", "--tar", "a.tar", "--oci", "a.oci")
    top, expected = within("out", "tree"), {*ORDINARY, *(f"shared/{n}" for n in ONLY_IF_PRIVATE)}
    assert {str(path.relative_to(top)) for path in top.rglob("*") if path.is_file()} == expected
    for archive in tarfile.open("a.tar"), image_parts("a.oci")[1]:
        with archive:
            assert {os.path.relpath("/" + member.name, "tree") for member in archive
                    if member.isfile()} == expected


@pytest.mark.parametrize("encode", [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.encode("utf-16"), lambda text: text.rstrip().encode()],
    ids=["windows", "utf-16", "no last line end"])
def test_an_editor_hides_no_secret(encode):
    lay_out_texts({**BY_CONTENT, **ORDINARY, "key": private_key()}, encode=encode)
    assert secrets_in("tree") == {*BY_CONTENT, "key"}


def test_a_private_key_is_found_anywhere_in_any_file_but_a_library():
    key, program = private_key(), Path("/bin/true").read_bytes()
    block = 1 << 18
    hidden = {f"at {offset}": bytes(offset) + key.encode() + bytes(100)
              for offset in (1, block - 40, block - 1024, 2 * block - 1050, 5 * block)}
    hidden |= {"program": program + key.encode(), "flat": key.replace("\n", " ").encode(),
               "encrypted": private_key("-aes128", "-pass", "pass:made-up").encode(),
               "core": program[:16] + b"\4\0" + program[18:],
               "key.c": "".join(f'"{line}\\n"\n' for line in key.splitlines()).encode()}
    first, _, last = key.encode().splitlines()
    lay_out({**hidden, "libtls.so.3": program + key.encode(),
             "parser": program + first + last + b"SomeOtherStringOfTheProgram" * 3}, "tree")
    assert secrets_in("tree") == set(hidden)

    with open("tree/far", "wb") as file:
        file.seek(1 << 33)
        file.write(key.encode())
    Uses().use("tree/far").save("run.pagein")
    assert "/far may be a secret" in pagein("footprint", "run.pagein", "--dir", "out").stderr
    assert not within("out", "tree/far").exists()


def test_a_store_of_keys_is_told_from_one_of_certificates():
    openssl, password = require("openssl"), ["-passout", "pass:made-up"]
    os.mkdir("tree")
    run(openssl, "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=example",
        "-keyout", "key", "-out", "tree/certificate.pem")
    export = openssl, "pkcs12", "-export", "-in", "tree/certificate.pem", *password
    run(*export, "-inkey", "key", "-out", "tree/store")
    run(*export, "-nokeys", "-out", "tree/trusted")
    run(openssl, "pkcs8", "-topk8", "-in", "key", *password, "-outform", "DER", "-out", "tree/der")
    shutil.copy("tree/trusted", "tree/truststore.p12")
    shutil.copy("tree/store", "tree/misnamed-truststore.p12")
    assert secrets_in("tree") == {"store", "der", "misnamed-truststore.p12"}


def test_a_secret_that_was_only_listed_keeps_its_stand_in():
    lay_out({"tree/.env": b"PASSWORD=hunter2", "tree/alias": ".env"})
    record("ptrace", "ls", "-a", "tree")
    assert "secret" not in pagein("footprint", "run.pagein", "--dir", "out").stderr
    assert {path.name: path.exists() for path in within("out", "tree").iterdir()} == {
        ".env": False, "alias": False}


def test_the_files_of_pagein_are_secrets_wherever_they_are(monkeypatch):
    lay_out({"tree/xdg/pagein/whatever": b"x y", "tree/xdg/other": b"x y", "tree/login": b"a:b c",
             "tree/one": b"x y", "tree/input": b"x y"})
    monkeypatch.setenv("XDG_CONFIG_HOME", os.path.abspath("tree/xdg"))
    record("ptrace", "sh", "-c", "cat tree/xdg/*/* tree/xdg/other tree/login tree/one tree/input",
           "sh", "--clickhouse-credentials", "tree/login", "--key-file=tree/one",
           "--file", "tree/input")
    assert {path for path, status in statuses("run.pagein").items() if status == "secret"} == {
        "tree/xdg/pagein/whatever", "tree/login", "tree/one"}


def test_a_secret_is_one_under_each_of_its_names():
    home = Path.home()
    lay_out({".netrc": b"x y", ".aws/sso/cache/1.json": b"x y", ".npmrc": b"",
             ".pgpass": os.path.abspath("tree/pointed at")}, home)
    lay_out({"tree/pointed at": b"x y", "tree/a/plain": b"x y", "tree/.env": b"x y",
             "tree/app.ini": b"password=x"})
    links = {"netrc": home / ".netrc", "cloud": home / ".aws/sso/cache/1.json", "env": "tree/.env",
             "as code.py": "tree/app.ini", "empty": home / ".npmrc", "harmless": "tree/a/plain"}
    sample = Uses().use("tree/pointed at").use("tree/app.ini")
    for name, original in links.items():
        os.link(original, f"tree/a/{name}")
        sample.use(f"tree/a/{name}")
    sample.save("run.pagein")
    assert [path for path, status in statuses("run.pagein").items() if status != "secret"] == [
        "tree/a/empty", "tree/a/harmless"]


@pytest.mark.parametrize("words, is_kept", [
    ("app --password=hunter2", False), ("app --api-key hunter2", False),
    ("env PGPASSWORD=hunter2 psql", False), ("psql postgres://me:hunter2@db/x", False),
    ("curl -u me:hunter2 x", False), ("mysql -u me -phunter2", False),
    ("app --password-file /run/x --token=$TOKEN -p 80 http://db:5432/", True),
    ("sort --key=2 -u words", True)])
def test_an_image_has_no_command_that_holds_a_secret(words, is_kept):
    Uses(command=words.encode().split()).save("run.pagein")
    said = pagein("footprint", "run.pagein", "--oci", "a.oci").stderr
    assert image_parts("a.oci")[0]["Cmd"] == (words.split() if is_kept else [])
    assert ("may hold a secret" in said) != is_kept
    assert b"hunter2" not in Path("a.oci").read_bytes()


def test_a_bundle_has_no_variables_and_no_names_that_the_run_did_not_see():
    lay_out({"listed/link": "/private-target", "listed/sub/private-name": b"x",
             "listed/file": b"private content", "passed/used": b"x", "passed/private-name": b"x"})
    record("ptrace", "sh", "-c", "ls listed; cat passed/used",
           env={**os.environ, "PATH": "/private-path:/usr/bin", "ANY": "private-value"})
    pagein("footprint", "run.pagein", "--tar", "a.tar", "--oci", "a.oci", "--under", ".")
    assert b"listed/link" in Path("a.tar").read_bytes()
    assert b"private" not in Path("a.tar").read_bytes() + Path("a.oci").read_bytes()


def test_secrets_are_left_out_unless_named():
    lay_out({"home/.ssh/id_ed25519": b"x", "home/.ssh/id_ed25519.pub": b"x", "home/.netrc": b"x",
             "home/.aws/credentials": b"x", "home/etc/shadow": b"x",
             "home/parser.py": b'START = "-----BEGIN RSA PRIVATE KEY-----"\n'})
    run(require("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=example",
        "-keyout", "home/innocent", "-out", "home/certificate.pem")
    Path("home/account.json").write_text(json.dumps({"key": Path("home/innocent").read_text()}))
    Uses().use_tree("home").save("run.pagein")

    def packed(*options):
        shutil.rmtree("out", ignore_errors=True)
        result = pagein("footprint", "run.pagein", "--dir", "out", *options)
        names = {path.name for path in Path("out").rglob("*") if path.is_file()}
        return names, result.stderr.count("may be a secret")

    public = {"id_ed25519.pub", "parser.py", "certificate.pem"}
    assert packed() == packed("--include", "home") == (public, 6)
    assert packed("--include", "home/innocent", "--include", "home/.netrc") == (
        public | {"innocent", ".netrc"}, 4)


@pytest.mark.parametrize("kind", [["ed25519"], ["rsa:1024"],
                                  ["ec", "-pkeyopt", "ec_paramgen_curve:P-384"]])
def test_a_key_in_der_is_a_secret(kind):
    openssl, der = require("openssl"), ["-outform", "DER", "-out"]
    os.mkdir("tree")
    run(openssl, "req", "-x509", "-newkey", *kind, "-nodes", "-subj", "/CN=example",
        "-keyout", "key", *der, "tree/certificate")
    run(openssl, "pkey", "-in", "key", "-pubout", *der, "tree/public")
    run(openssl, "pkey", "-in", "key", *der, "tree/plain")
    run(openssl, "pkcs8", "-topk8", "-nocrypt", "-in", "key", *der, "tree/wrapped")
    Uses().use_tree("tree").save("run.pagein")
    assert [path for path, status in statuses("run.pagein").items() if status == "secret"] == [
        "tree/plain", "tree/wrapped"]


def test_a_secret_behind_a_link_is_left_out():
    lay_out({".netrc": "hop", "hop": "store/net", "store/net": b"x", ".kube": "store/cluster",
             "store/cluster/config": b"x", "store/cluster/plain": b"x", ".env.local": b"x",
             "more/.pgpass": "words", "more/words": b"x"})
    record("ptrace", "cat", "hop", ".netrc", ".kube/config", ".kube/plain", ".env.local")

    def secrets(*options):
        return {path for path, status in statuses("run.pagein", *options).items()
                if status == "secret"}

    assert secrets() == {"store/net", "store/cluster/config", ".env.local"}
    assert secrets("--include", ".netrc", "--include", "more") == {
        "store/cluster/config", ".env.local", "more/words"}
