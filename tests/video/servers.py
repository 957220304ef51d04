"""Cameras and endpoints on loopback."""

import json
import socket
import socketserver
import struct
import subprocess
import threading
from base64 import b64decode, b64encode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from multicache.vision.images import decode_image
from tests.video.stage import read_scene

_SDP = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
    "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\n"
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(*arguments):
    command = ["ffmpeg", "-v", "quiet", "-nostdin", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def playing(video, *output):
    """ffmpeg, playing a video in a loop at its own pace."""
    return running("-re", "-stream_loop", "-1", "-i", video, *output)


def mjpeg_camera(video, port):
    return playing(video, "-q:v", "3", "-f", "mpjpeg", "-listen", "1", f"http://127.0.0.1:{port}")


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def rtsp_camera(video, login):
    """ffmpeg cannot serve RTSP, so this answers the requests and relays ffmpeg's H.264 packets."""

    class Session(socketserver.StreamRequestHandler):
        def handle(self):
            while request := self.rfile.readline().decode():
                lines = iter(lambda: self.rfile.readline().decode().strip(), "")
                headers = dict(line.split(": ", 1) for line in lines)
                method, status, body = request.split()[0], "200 OK", ""
                fields = "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1"
                if headers.get("Authorization") != f"Basic {b64encode(login.encode()).decode()}":
                    status, fields = "401 Unauthorized", 'WWW-Authenticate: Basic realm="camera"'
                elif method == "DESCRIBE":
                    fields, body = "Content-Type: application/sdp", _SDP
                head = f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\n{fields}\r\n"
                self.wfile.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
                if method == "PLAY":
                    return self.relay()
            return None

        def relay(self):
            with socket.socket(type=socket.SOCK_DGRAM) as packets, suppress(OSError):
                packets.bind(("127.0.0.1", 0))
                port = packets.getsockname()[1]
                h264 = ["-c:v", "libx264", "-tune", "zerolatency", "-g", "5", "-pix_fmt", "yuv420p"]
                target = f"rtp://127.0.0.1:{port}?rtcpport={port}"
                with playing(video, *h264, "-f", "rtp", "-rtpflags", "skip_rtcp", target):
                    while packet := packets.recv(2048):
                        self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)

    return serving(Session)


@contextmanager
def vision_endpoint(reply=lambda scene: scene):
    """An OpenAI-compatible model that reads drawn scenes. Yields its URL and its requests."""
    requests = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append({**request, "key": self.headers["Authorization"]})
            url = request["messages"][0]["content"][0]["image_url"]["url"]
            text = reply(read_scene(decode_image(b64decode(url.partition(",")[2]))))
            self.send_response(500 if text is None else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": text}}]}).encode())

        def log_message(self, *_):
            pass

    with serving(Model) as port:
        yield f"http://127.0.0.1:{port}/v1", requests
