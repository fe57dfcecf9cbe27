"""A current ClickHouse's engine, behind a small stand-in for its HTTP interface.

Debian's server is old. chDB is ClickHouse's own build of its engine as a library, and npm has it.
Run as a program, with the library and a folder, this serves it and prints the port.
"""

import ctypes
import http.server
import sys
import urllib.parse
from pathlib import Path

PACKAGE, VERSION = "@chdb/lib-linux-{}-gnu", "26.7.3-stable.1"

# Nothing listens at this port: a shard that has the engine's own is read within the process.
SHARD = "<shard><replica><host>127.0.0.1</host><port>1</port></replica></shard>"
CONFIG = f"""<clickhouse><tcp_port>1</tcp_port>
  <remote_servers><pagein>{SHARD}</pagein><twice>{SHARD * 2}</twice></remote_servers>
</clickhouse>"""


class Engine:
    def __init__(self, path, folder):
        self.library = library = ctypes.CDLL(path)
        library.chdb_connect.restype = ctypes.POINTER(ctypes.c_void_p)
        library.chdb_query_n.restype = library.chdb_result_buffer.restype = ctypes.c_void_p
        library.chdb_result_error.restype = ctypes.c_char_p
        library.chdb_result_length.restype = ctypes.c_size_t
        self.rows = Path(folder, "rows")
        Path(folder, "config.xml").write_text(CONFIG)
        words = [word.encode() for word in (
            "clickhouse", f"--path={folder}/data", f"--config-file={folder}/config.xml")]
        self.session = ctypes.c_void_p(
            library.chdb_connect(len(words), (ctypes.c_char_p * len(words))(*words))[0])

    def query(self, sql):
        """An HTTP status, and the answer."""
        library = self.library
        result = ctypes.c_void_p(library.chdb_query_n(
            self.session, sql, ctypes.c_size_t(len(sql)), b"TSV", ctypes.c_size_t(3)))
        error = library.chdb_result_error(result)
        answer = error or ctypes.string_at(library.chdb_result_buffer(result),
                                           library.chdb_result_length(result))
        library.chdb_destroy_query_result(result)
        return 500 if error else 200, answer

    def set(self, settings):
        """Returns the values that they had."""
        before = {}
        for name, value in settings.items():
            before[name] = self.query(b"SELECT value FROM system.settings WHERE name = '%s'"
                                      % name.encode())[1].decode().strip()
            assert self.query(f"SET {name} = '{value}'".encode())[0] == 200
        return before


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        engine = self.server.engine
        settings = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        settings.pop("wait_end_of_query", None)
        sql = self.rfile.read(int(self.headers["Content-Length"]))
        if "query" in settings:
            # Within a statement, the library would look for the end of binary rows as of text.
            engine.rows.write_bytes(sql)
            sql = settings.pop("query").replace(
                " FORMAT ", f" FROM INFILE '{engine.rows}' FORMAT ").encode()
        before = engine.set(settings)
        status, answer = engine.query(sql)
        engine.set(before)
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *message):
        pass


if __name__ == "__main__":
    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    server.engine = Engine(*sys.argv[1:])
    print(server.server_port, flush=True)
    server.serve_forever()
