"""PYTHONPATH=tests python -m rig ARGUMENTS: runs Python with these arguments on the rig.

RIG_TARGET names the GPU that it plays. The user database is a new one, unless RIG_USER_DB names a folder.
"""

import os
import subprocess
import sys
import tempfile

from rig.launch import TARGET, python_and_variables

python, variables = python_and_variables(os.environ.get("RIG_TARGET", TARGET))
with tempfile.TemporaryDirectory(prefix="pymiopen-rig-") as user_db:
    variables["MIOPEN_USER_DB_PATH"] = os.environ.get("RIG_USER_DB", user_db)  # never that of a real AMD GPU
    status = subprocess.run([python, *sys.argv[1:]], env=os.environ | variables).returncode
sys.exit(status if status >= 0 else 128 - status)
