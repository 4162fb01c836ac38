"""A dataset host on loopback. It serves plain files, and the part of the Hub's API that Minari calls."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

COMMIT = "c" * 40


class Host(ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root, self.url = root, f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.downloads = []
        """The name and first byte of each file that was sent."""
        self.refusal = None
        """A status with which to answer everything."""
        self.resumes = True
        self.on_half_sent = lambda: True
        """Called in the middle of each HDF5 file. False drops the connection."""
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        path = urlsplit(self.path).path
        self.server.requests.append(path)
        if self.server.refusal:
            self.send_error(self.server.refusal)
        elif call := re.fullmatch(r"/api/datasets/([^/]+/([^/]+))/(revision|tree)/.*", path):
            self.list_repository(*call.groups())
        else:
            self.send_file(
                self.server.root / re.sub(r"^/datasets/[^/]+|/resolve/[^/]+", "", path).lstrip("/")
            )

    do_HEAD = do_GET

    def list_repository(self, repository, name, call):
        folder = self.server.root / name
        files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
        if not files:
            return self.send_error(404)
        listing = [
            {"type": "file", "path": n, "size": p.stat().st_size, "oid": COMMIT} for n, p in files.items()
        ]
        revision = {"id": repository, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
        body = json.dumps(listing if call == "tree" else revision).encode()
        self.begin(200, body)
        return self.wfile.write(body)

    def send_file(self, path):
        if not path.is_file():
            self.send_error(404)
            return
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", "")) if self.server.resumes else None
        start = int(wanted[1]) if wanted else 0
        body = path.read_bytes()[start:]
        self.begin(206 if wanted else 200, body)
        if self.command == "GET":
            self.server.downloads.append((path.name, start))
            self.wfile.write(body[: len(body) // 2])
            if path.suffix != ".hdf5" or self.server.on_half_sent():
                self.wfile.write(body[len(body) // 2 :])

    def begin(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
