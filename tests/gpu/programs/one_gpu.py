"""Runs a script as one of several ranks on GPU 0. NCCL allows that if they seem on other hosts."""

import os
import runpy
import sys

os.environ.update(
    NCCL_HOSTID="host" + os.environ["RANK"],
    NCCL_SOCKET_IFNAME="lo",
    NCCL_IB_DISABLE="1",
    LOCAL_RANK="0",
)
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
