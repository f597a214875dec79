"""A real server in a process of its own, on a free loopback port."""

import os
import subprocess
import sys
import time
from pathlib import Path

import httpx
from langgraph_sdk import get_client

from hafiz.server.ports import free_port as free_port

ROOT = Path(__file__).resolve().parents[2]
_OWN_SETTINGS = ("HAFIZ_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_")


class Server:
    """`hafiz serve`, or with `durable=False` plain `langgraph dev` on langgraph.json.

    It sees none of the developer's own settings, only `env`. Change `env` and start it again to
    simulate a redeployment.
    """

    launcher = ()
    """A command to start the server under, such as `unshare`."""

    def __init__(self, tmp_path, durable=True, env=None):
        self.home = Path(tmp_path)
        self.durable = durable
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data_dir = self.home / ("data" if durable else ".langgraph_api")
        self.env = {
            **{k: v for k, v in os.environ.items() if not k.startswith(_OWN_SETTINGS)},
            "LANGGRAPH_CLI_NO_ANALYTICS": "1",
            "LANGGRAPH_NO_VERSION_CHECK": "true",
            "LANGSMITH_TRACING": "false",
            "LOG_COLOR": "false",
            **(env or {}),
        }
        self.process = None
        self.home.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        """All that the server has printed, over every start."""
        return (self.home / "output.log").read_text(encoding="utf-8", errors="replace")

    def command(self):
        if self.durable:
            return ["hafiz", "serve", f"--port={self.port}", f"--data-dir={self.data_dir}"]
        for name in ("langgraph.json", "agent", "store_config", "hafiz"):
            if not (self.home / name).exists():
                (self.home / name).symlink_to(ROOT / name)
        return ["langgraph_cli", "dev", f"--port={self.port}", "--no-browser", "--no-reload"]

    def start(self):
        with (self.home / "output.log").open("ab") as output:
            self.process = subprocess.Popen(
                [*self.launcher, sys.executable, "-m", *self.command()],
                cwd=self.home,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + 600  # The first start may download the models.
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                httpx.get(f"{self.url}/ok", trust_env=False).raise_for_status()
            except httpx.HTTPError:
                time.sleep(0.1)
            else:
                return self
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.log[-4000:]}")

    def stop(self):
        """Stop it in good order, as Ctrl-C does."""
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        """kill -9."""
        self.process.kill()
        self.process.wait()

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else None
        return get_client(url=self.url, api_key=None, headers=headers)

    def cli(self, *args, input=None):
        """Run `hafiz` against this server, and return the finished process."""
        return subprocess.run(
            [sys.executable, "-m", "hafiz", *map(str, args)],
            cwd=self.home,
            env={**self.env, "HAFIZ_URL": self.url},
            input=input or "",
            capture_output=True,
            encoding="utf-8",
            timeout=600,
            check=False,
        )
