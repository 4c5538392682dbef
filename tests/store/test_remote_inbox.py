"""An inbox in a bucket, when one object or one reply fails."""

import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from servers import client, moto_endpoint
from sites import lines, minutes


def put(site, bucket, sid, **options):
    site.configure(source={"path": f"{bucket}/*.csv"})
    body = f"time,sid,temp\n{lines(sid, minutes('09:00', 5))}"
    client(moto_endpoint()).put_object(Bucket=bucket[5:], Key=f"{sid}.csv", Body=body, ACL="public-read", **options)


def test_an_archived_object_is_quarantined_while_the_others_go_in(site, moto):
    put(site, moto, "a", StorageClass="GLACIER")
    put(site, moto, "b")

    (cause,) = site.run(at="10:10").quarantined.values()

    assert "a.csv: can't be opened: it is archived" in cause
    assert site.rows("hourly", "sid", "n") == [("b", 5)]


def test_a_body_that_breaks_off_is_asked_for_again(site, moto, monkeypatch):
    put(site, moto, "a")
    cut = []

    class Flaky(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = urllib.request.urlopen(urllib.request.Request(moto_endpoint() + self.path, headers=self.headers))
            body = reply.read()
            self.send_response(reply.status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.path.endswith("a.csv") and len(cut) < 2:
                cut.append(body := body[:20])
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Flaky) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_port}")
        ran = site.run(at="10:10")
        proxy.shutdown()

    assert (len(cut), ran.n_new, ran.quarantined) == (2, 5, {})
