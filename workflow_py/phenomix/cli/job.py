"""Runs a command of the workflow: `python -m phenomix.cli.job ARGUMENTS` does what `phenomix ARGUMENTS` does.

Most jobs take less time than importing their libraries. So a local run starts `job_server`, which imports them once,
and a job on one thread is handed to a fork of it. Any other job, such as one on a cluster, runs here.
"""

import json
import os
import signal
import socket
import sys

ADDRESS = "PHENOMIX_JOB_SERVER"  # The variable with the path of the server's socket.
STREAMS = (0, 1, 2)


def hand_over(server: socket.socket) -> int | str:
    """Have the server run this command, with this process's streams, folder and environment. Returns its status."""
    socket.send_fds(server, [b"\0"], STREAMS)
    job = {"arguments": sys.argv[1:], "folder": os.getcwd(), "environment": dict(os.environ)}  # noqa: PTH109
    server.sendall(json.dumps(job).encode() + b"\n")
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            # The fork stops when nothing more can come. Snakemake must not tidy up after the job before it has.
            signal.signal(number, lambda *_: server.shutdown(socket.SHUT_WR))
    status = server.recv(1)
    return status[0] if status else "The job was killed, perhaps for lack of memory."


if __name__ == "__main__":
    # The server's libraries fixed their number of threads when they were loaded. Snakemake sets this to the job's.
    if ADDRESS in os.environ and os.environ.get("OMP_NUM_THREADS") == "1":
        with socket.socket(socket.AF_UNIX) as connection:
            if connection.connect_ex(os.environ[ADDRESS]) == 0:  # It fails until the server has loaded.
                sys.exit(hand_over(connection))

    from phenomix.cli.main import main

    main(prog_name="phenomix")
