"""Mimetry's signatures against botocore's, at a stand-in for SageMaker."""

import http.server
import os
import threading

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials


@pytest.fixture
def stand_in():
    """Its URL, and the requests that it got. It gives each line, or each image, the score 0.75."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            requests.append((self.path, self.headers, body))
            reply = b"0.75\n" * body.count(b"\n") if self.headers["content-type"] == "text/csv" else b"0.75"
            self.send_response(200)
            self.send_header("content-length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def botocores_header(url, headers, body, keys):
    ours = headers["authorization"]
    names = ours.split("SignedHeaders=")[1].split(",")[0].split(";")
    assert {"host", "content-type", "x-amz-date"} <= set(names)
    request = AWSRequest("POST", url, headers={name: headers[name] for name in names}, data=body)
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(keys, "sagemaker", "eu-west-1")
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    signed_names = signer.signed_headers(signer.headers_to_sign(request))
    return f"AWS4-HMAC-SHA256 Credential={signer.scope(request)}, SignedHeaders={signed_names}, Signature={signature}"


@pytest.mark.parametrize("token", [None, "FwoGZXIvYXdz//token+=="])
@pytest.mark.parametrize(
    ("path", "flags"),
    [
        ("/endpoints/loans/invocations", "--protocol csv --data numbers.csv --ignore income"),
        ("/prod/a%20b/m:predict?z=1&a=x%2Fy", "--protocol csv --data rows.csv --header 'X-Variant:  a   b'"),
        ("/endpoints/bands/invocations", "--protocol image --data bands.npz"),
        ("/upload", "--protocol multipart --data bands.npz"),
    ],
)
def test_signatures_equal_botocores(stand_in, mimetry, path, flags, token):
    url, requests = stand_in
    keys = Credentials("AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", token)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    environment |= {"AWS_ACCESS_KEY_ID": keys.access_key, "AWS_SECRET_ACCESS_KEY": keys.secret_key}
    environment |= {"AWS_REGION": "eu-west-1"} | ({"AWS_SESSION_TOKEN": token} if token else {})
    mimetry(f"probe --target '{url}{path}' --sigv4 sagemaker {flags}", environment)
    assert requests
    for sent_path, headers, body in requests:
        assert sent_path == path and headers["x-amz-security-token"] == token
        assert headers["authorization"] == botocores_header(url + path, headers, body, keys)
