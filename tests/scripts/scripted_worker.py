"""A program's gate-worker, with a time and a change of hashes of our choice. Usage: PROGRAM PREFIX MICROSECONDS"""

import json
import os
import socket
import subprocess
import sys

program, prefix, microseconds = sys.argv[1:]
gate = socket.socket(fileno=os.dup(3))
worker, its_end = socket.socketpair()
os.dup2(its_end.fileno(), 3)
subprocess.Popen([program, "gate-worker"], pass_fds=[3])
os.close(3)
its_end.close()

requests = gate.makefile("rb")
for line in worker.makefile("rb"):
    reply = json.loads(line)
    if "progress" in reply:
        continue
    for row in reply.get("rows", []):
        row["state_hash"] = prefix + row["state_hash"]
    if "host_seconds" in reply:
        reply["seconds"] = reply["steps"] * float(microseconds) * 1e-6
    gate.sendall(json.dumps(reply).encode() + b"\n")
    if not (request := requests.readline()):
        break
    worker.sendall(request)
