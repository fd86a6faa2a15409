"""`ui`: MLflow's own interface, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from contextlib import suppress

import psutil

from lobforecast.plugin import InputError
from lobforecast.store.recorder import database
from lobforecast.store.tracking import QUIET_MLFLOW, resolve_uri, without_password

_HOST = "127.0.0.1"


def ui(tracking_uri: str | None = None, port: int = 5000, browser: bool = True) -> None:
    """Serve the MLflow UI until interrupted."""
    uri = resolve_uri(tracking_uri)
    if uri.startswith(("http", "databricks")):
        raise InputError(f"{without_password(uri)} serves its own UI. Open that in a browser.")
    if (file := database(uri)) and not file.exists():
        raise InputError(
            f"There are no studies in {file}. Run lobforecast tune in this folder first, or give "
            "--tracking-uri."
        )
    if not 0 < port < 65_536 or _listening(port):
        raise InputError(f"Port {port} is not free. Choose another with --port.")
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", uri]
    command += ["--host", _HOST, "--port", str(port), "--workers", "1"]
    command += ["--uvicorn-opts", "--log-level warning"]
    # The job runner serves MLflow's LLM tools, and would start several more processes.
    environment = os.environ | QUIET_MLFLOW | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    with suppress(ValueError):  # only the main thread may set a handler
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while server.poll() is None and not _listening(port):
            time.sleep(0.2)
        if server.poll() is None:
            address = f"http://{_HOST}:{port}"
            print(f"The MLflow UI is at {address}. Ctrl-C stops it.", flush=True)
            if browser:
                webbrowser.open(address)
        if server.wait():
            raise InputError("The MLflow server stopped. Its reason is printed above.")
    except KeyboardInterrupt:
        pass
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    process.terminate()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
