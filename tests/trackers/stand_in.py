"""As much of W&B's server as `wandb sync` and `wandb agent` need, on the loopback interface."""

import gzip
import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Object = dict[str, Any]


class StandIn(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.lock = threading.Lock()
        self.run: Object = {}  # The fields of UpsertBucket, as last set.
        self.streams: dict[str, dict[int, str]] = {}  # Each file's lines, by their offsets.
        self.ending: Object = {}
        self.artifacts: list[Object] = []
        self.uploads: dict[str, bytes] = {}  # By "ARTIFACT/NAME" or "run/NAME".
        self.refused = ""  # The name of an operation.
        self.sweep: Object = {}
        self.trials: list[Object] = []  # Commands that the agent has yet to get.
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # The client was killed.
            super().handle_error(request, client_address)

    def lines(self, name: str) -> list[Object]:
        lines = self.streams[name]
        return [json.loads(lines[offset]) for offset in range(len(lines))]

    def take_stream(self, body: Object) -> Object:
        for name, chunk in (body.pop("files", None) or {}).items():
            lines = enumerate(chunk["content"], chunk["offset"])
            self.streams.setdefault(name, {}).update(lines)
        self.ending |= body
        return {}

    def place(self, folder: str, name: str) -> Object:
        url = f"{self.url}/upload/{folder}/{name}"
        return {"id": name, "name": name, "uploadUrl": url, "uploadHeaders": []}

    def answer(self, operation: str, given: Object) -> Object:
        given = given.get("input", given)
        match operation:
            case "Viewer" | "GetViewer":
                return {"viewer": {"id": "1", "entity": "me", "username": "me", "flags": "{}"}}
            case "ServerFeaturesQuery":
                return {"serverInfo": {"features": []}}
            case "UpsertBucket":
                self.run |= {name: value for name, value in given.items() if value is not None}
                entity = {"id": "1", "name": self.run.get("entity", "me")}
                project = {"id": "1", "name": self.run["project"], "entity": entity}
                bucket = {"id": "1", "name": self.run["name"], "project": project}
                return {"upsertBucket": {"bucket": bucket, "inserted": True}}
            case "CreateRunFiles":
                files = [self.place("run", name) for name in given["files"]]
                return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
            case "CreateArtifact":
                self.artifacts.append(given)
                made = {"id": str(len(self.artifacts) - 1), "state": "PENDING"}
                return {"createArtifact": {"artifact": made | {"artifactSequence": {}}}}
            case "CreateArtifactManifest":
                file = self.place(given["artifactID"], given["name"])
                return {"createArtifactManifest": {"artifactManifest": {"id": "1", "file": file}}}
            case "CreateArtifactFiles":
                nodes = [
                    self.place(file["artifactID"], file["name"])
                    | {"artifact": {"id": file["artifactID"]}}
                    for file in given["artifactFiles"]
                ]
                return {"createArtifactFiles": {"files": {"edges": [{"node": n} for n in nodes]}}}
            case "CommitArtifact":
                self.artifacts[int(given["artifactID"])]["committed"] = True
                return {"commitArtifact": {"artifact": {"id": given["artifactID"]}}}
            case "SweepWithRuns":
                sweep = {"config": json.dumps(self.sweep), "runs": {"edges": []}}
                return {"project": {"sweep": sweep}}
            case "CreateAgent":
                return {"createAgent": {"agent": {"id": "1"}}}
            case "Heartbeat":
                commands, self.trials = self.trials, []
                return {"agentHeartbeat": {"agent": {"id": "1"}, "commands": json.dumps(commands)}}
        return {}


class Handler(BaseHTTPRequestHandler):
    server: StandIn

    def body(self) -> bytes:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def reply(self, value: Object, status: int = 200) -> None:
        text = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def do_PUT(self) -> None:
        self.server.uploads[self.path.removeprefix("/upload/")] = self.body()
        self.reply({})

    def do_POST(self) -> None:
        body = self.body()
        with self.server.lock:
            if self.path.endswith("/file_stream"):
                self.reply(self.server.take_stream(json.loads(body)))
            elif self.path == "/graphql":
                request = json.loads(body)
                operation = re.findall(r"(?:query|mutation)\s+(\w+)", request["query"])[0]
                if operation == self.server.refused:
                    self.reply({"errors": [{"message": "the storage is full"}]}, 403)
                    return
                self.reply({"data": self.server.answer(operation, request.get("variables") or {})})
            else:
                self.reply({}, 404)

    def log_message(self, format: str, *args: Any) -> None:
        pass
