"""A real S3 server on loopback."""

import json
import signal
from contextlib import contextmanager

import httpx
from obstore.store import S3Store

from deploy.processes import HOST, free_ports, listening, running

BUCKET = "checkpoints"
KEY, SECRET = "test-key", "test-secret"


def credentials(endpoint):
    """Always explicit, so that obstore never goes looking for a cloud's."""
    return {
        "AWS_ENDPOINT": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
    }


def open_store(endpoint, prefix):
    return S3Store(
        BUCKET,
        prefix=prefix,
        endpoint=endpoint,
        access_key_id=KEY,
        secret_access_key=SECRET,
        region="us-east-1",
        client_options={"allow_http": True},
    )


@contextmanager
def seaweed(folder):
    names = [
        f"{part}.port{grpc}"
        for part in ("master", "volume", "filer", "s3")
        for grpc in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [
        *("weed", "server", "-s3", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}"),
        *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=256"),
        *("-volume.max=32", "-volume.minFreeSpace=50MiB", "-s3.port.iceberg=0"),
        *("-s3.config=s3.json", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    endpoint = f"http://{HOST}:{ports['s3.port']}"

    def ready():
        if not (listening(ports["filer.port"]) and listening(ports["s3.port"])):
            return False
        # To the filer, a bucket is a folder. Taking a file shows that the volumes are up too.
        url = f"http://{HOST}:{ports['filer.port']}/buckets/{BUCKET}/ready"
        return httpx.put(url, content=b"x" * 4096, timeout=120).is_success

    with running(command, log=folder / "seaweed.log", ready=ready, stop=signal.SIGKILL, cwd=folder):
        yield endpoint
