"""As much of the Hub's HTTP API as the real client needs to download and to commit."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_loopback"


@dataclass
class Repository:
    private: bool = False
    gated: bool = False
    commits: dict = field(default_factory=dict)
    head: str = ""

    def __post_init__(self):
        self.commit({})

    @property
    def files(self):
        return self.commits[self.head]

    def commit(self, files):
        self.head = hashlib.sha1(f"{self.head}{sorted(files)}".encode()).hexdigest()
        self.commits[self.head] = files
        return self.head


class Refusal(Exception):
    pass


class LoopbackHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        self.large_files = {}
        self.requests = []
        self.down = False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, name, files, kind="model", **settings):
        return self.repositories.setdefault((kind, name), Repository(**settings)).commit(files)

    def files(self, name, kind="model"):
        return self.repositories[kind, name].files


class Handler(BaseHTTPRequestHandler):
    API = r"/api/(model|dataset|space)s/([^/]+/[^/]+)"
    ROUTES = (
        (r"/api/repos/create", "create"),
        (r"/api/whoami-v2", "whoami"),
        (r"/api/validate-yaml", "accept"),
        (API + r"/preupload/main", "preupload"),
        (API + r"/commit/main", "commit"),
        (API + r"/tree/([^/]+)/?", "tree"),
        (API + r"(?:/revision/[^/]+)?", "info"),
        (r"/.+\.git/info/lfs/objects/batch", "batch"),
        (r"/large/(\w+)", "store"),
        (r"/(?:(dataset|space)s/)?([^/]+/[^/]+)/resolve/([^/]+)/(.+)", "resolve"),
    )

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((self.command, self.path, self.headers.get("Authorization")))
        if self.server.down:
            return
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = unquote(urlsplit(self.path).path)
        try:
            for pattern, name in self.ROUTES:
                if match := re.fullmatch(pattern, path):
                    return getattr(self, name)(*match.groups())
            raise Refusal(404, "NoSuchRoute")
        except Refusal as refusal:
            self.reply({"error": refusal.args[1]}, refusal.args[0], {"X-Error-Code": refusal.args[1]})

    do_HEAD = do_POST = do_PUT = do_GET

    def reply(self, content, status=200, headers=()):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    @property
    def logged_in(self):
        return self.headers.get("Authorization") == f"Bearer {TOKEN}"

    def repository(self, kind, name):
        found = self.server.repositories.get((kind or "model", name))
        if found is None or (found.private and not self.logged_in):
            raise Refusal(404 if self.logged_in else 401, "RepoNotFound")
        if found.gated:
            raise Refusal(403, "GatedRepo")
        return found

    def resolve(self, kind, name, revision, path):
        repository = self.repository(kind, name)
        commit = repository.head if revision == "main" else revision
        if commit not in repository.commits:
            raise Refusal(404, "RevisionNotFound")
        if (content := repository.commits[commit].get(path)) is None:
            raise Refusal(404, "EntryNotFound")
        self.reply(content, 200, {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha1(content).hexdigest()}"'})

    def create(self):
        request = json.loads(self.body)
        key = request.get("type", "model"), f"{request['organization']}/{request['name']}"
        if not self.logged_in:
            raise Refusal(403, "Forbidden")
        status = 409 if key in self.server.repositories else 200
        self.server.repositories.setdefault(key, Repository(private=request.get("visibility") == "private"))
        self.reply({"url": f"{self.server.url}/{key[1]}"}, status)

    def whoami(self):
        if not self.logged_in:
            raise Refusal(401, "Invalid credentials in Authorization header")
        self.reply({"name": "lab"})

    def accept(self):
        self.reply({})

    def info(self, kind, name):
        repository = self.repository(kind, name)
        siblings = [{"rfilename": path} for path in repository.files]
        self.reply({"id": name, "sha": repository.head, "private": repository.private, "siblings": siblings})

    def tree(self, kind, name, revision):
        files = self.repository(kind, name).files
        self.reply([{"type": "file", "path": path, "size": len(files[path]), "oid": "0"} for path in files])

    def preupload(self, kind, name):
        files = json.loads(self.body)["files"]
        for file in files:
            binary = b"\0" in base64.b64decode(file["sample"])
            file.update(uploadMode="lfs" if binary else "regular", shouldIgnore=False)
        self.reply({"files": files})

    def batch(self):
        objects = json.loads(self.body)["objects"]
        for item in objects:
            item["actions"] = {"upload": {"href": f"{self.server.url}/large/{item['oid']}"}}
        self.reply({"objects": objects})

    def store(self, oid):
        self.server.large_files[oid] = self.body
        self.reply({})

    def commit(self, kind, name):
        repository = self.repository(kind, name)
        files = dict(repository.files)
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            if line["key"] == "header" and value.get("parentCommit", repository.head) != repository.head:
                raise Refusal(412, "A commit has happened since")
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                files[value["path"]] = self.server.large_files[value["oid"]]
            elif line["key"] == "deletedFile":
                del files[value["path"]]
        commit = repository.commit(files)
        self.reply({"commitOid": commit, "commitUrl": f"{self.server.url}/{name}/commit/{commit}"})
