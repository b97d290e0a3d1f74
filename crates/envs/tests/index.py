"""Stands in for the package indexes, with empty wheels whose tags and dates are like the real ones.

It prints its address, and ends when its standard input does.
"""

import io
import json
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANY = ["py3"]


def pythons(oldest, newest):
    return [f"cp3{minor}" for minor in range(oldest, newest + 1)]


# Each release as its index, package, version, day, Pythons and requirements.
RELEASES = [
    ("own", "torch", "2.0.0", "2023-03-15", pythons(8, 11), []),
    ("own", "torch", "2.4.1", "2024-09-04", pythons(8, 12), []),
    ("own", "torch", "2.5.1", "2024-10-29", ANY, []),
    ("own", "torch", "2.16.0", "2099-01-01", pythons(13, 14), []),
    ("own", "torch-directml", "0.2.0.dev230426", "2023-04-26", pythons(8, 10), ["torch==2.0.0"]),
    ("own", "torch-directml", "0.2.5.dev240914", "2024-09-14", pythons(8, 12), ["torch==2.4.1"]),
    ("own", "numpy", "1.26.4", "2024-02-05", ANY, []),
    ("own", "transformers", "4.57.1", "2025-10-14", ANY, []),
    ("own", "transformers", "5.0.0", "2026-01-26", ANY, []),
    ("own", "transformers", "5.27.1", "2026-12-01", ANY, []),
    ("own", "accelerate", "1.13.0", "2026-03-04", ANY, []),
    ("rocm7.2", "torch", "2.13.0+rocm7.2", "2026-07-01", ANY, []),
    ("rocm7.14", "torch", "2.15.0+rocm7.14", "2026-10-01", ANY, []),
]


def wheel(package, version, python, requirements):
    about = f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n"
    files = {
        "METADATA": about + "".join(f"Requires-Dist: {one}\n" for one in requirements),
        "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {python}-none-any\n",
        "RECORD": "",
    }
    stem, data = f"{package.replace('-', '_')}-{version}", io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(f"{stem}.dist-info/{name}", text)
    return f"{stem}-{python}-none-any.whl", data.getvalue()


PAGES, WHEELS = {}, {}
for index, package, version, day, tags, requirements in RELEASES:
    for tag in tags:
        name, data = wheel(package, version, tag, requirements)
        WHEELS[f"/files/{name}"] = data
        entry = {"filename": name, "url": f"/files/{name}", "hashes": {}, "upload-time": f"{day}T00:00:00Z"}
        PAGES.setdefault(f"/{index}/{package}/", []).append(entry)


class Index(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = self.path.replace("%2B", "+")
        body = json.dumps({"files": PAGES[path]}).encode() if path in PAGES else WHEELS.get(path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Index)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"http://127.0.0.1:{server.server_port}", flush=True)
sys.stdin.read()
