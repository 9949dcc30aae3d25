"""`make stack`: run the deployed service until Ctrl-C, with data that is thrown away after."""

import argparse
import shlex
import signal
import sys
from contextlib import suppress

from stack.deployed import Deployed, missing_programs

parser = argparse.ArgumentParser(prog="python -m stack", description=__doc__)
parser.add_argument("--port", type=int, default=8000, help="the gateway's")
parser.add_argument("--workers", type=int, default=1)
parser.add_argument("--minio", action="store_true", help="use MinIO in place of SeaweedFS")
arguments = parser.parse_args()
if advice := missing_programs(arguments.minio):
    sys.exit(advice)

signal.signal(signal.SIGTERM, signal.default_int_handler)
stack = Deployed(ports=[arguments.port], workers=arguments.workers, minio=arguments.minio)
with suppress(KeyboardInterrupt), stack:
    print(f"Scarpwatch is at {stack.url}, with logs in {stack.folder}. To use it:")
    print(f"  export SCARPWATCH_URL={stack.url} SCARPWATCH_API_KEY={stack.key}")
    print("For `scarpwatch models add`, `worker` and `doctor`:")
    settings = stack.service_environment.items()
    print("  export", *(shlex.quote(f"{name}={value}") for name, value in settings), flush=True)
    signal.pause()
