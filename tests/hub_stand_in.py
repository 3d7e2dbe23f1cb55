"""As much of the Hugging Face Hub as `hf upload` and a download use, on this machine's loopback address."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.newest, self.sent = {}, {}, []

    def commit(self, repository, files):
        self.newest[repository] = commit = f"{len(self.commits) + 1:040x}"
        self.commits[commit] = files
        return commit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        found = re.fullmatch(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", self.path)
        if not found or found[1] not in self.server.newest:
            return self.reply(404, headers={"X-Error-Code": "RepoNotFound"})
        repository, revision, name = found.groups()
        commit = self.server.newest[repository] if revision == "main" else revision
        if commit not in self.server.commits:
            return self.reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        if (content := self.server.commits[commit].get(name)) is None:
            return self.reply(404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        if self.command == "GET":
            self.server.sent.append(name)
        return self.reply(200, content, {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'})

    do_HEAD = do_GET

    def do_POST(self):
        body, hub = self.rfile.read(int(self.headers["Content-Length"])), self.server
        if self.path == "/api/repos/create":
            answer = {"url": "{url}/{organization}/{name}".format(url=hub.url, **json.loads(body))}
        elif "/preupload/" in self.path:
            plain = {"uploadMode": "regular", "shouldIgnore": False}
            answer = {"files": [{"path": file["path"], **plain} for file in json.loads(body)["files"]]}
        else:
            repository = re.match(r"/api/models/(.+)/commit/", self.path)[1]
            files = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            commit = hub.commit(repository, {file["path"]: base64.b64decode(file["content"]) for file in files})
            answer = {"commitOid": commit, "commitUrl": f"{hub.url}/{repository}/commit/{commit}"}
        self.reply(200, json.dumps(answer).encode())

    def reply(self, status, content=b"", headers=()):
        self.send_response(status)
        for key, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *message):
        pass
