"""A writer in a process of its own, which the tests race and kill.

`python rival.py FOLDER` reads lines of `VERB TIME`, does each in a child and answers with the child's id, then with
its exit status. The children are forked before polars has started its threads, which saves each the imports.
"""

import os
import sys
import traceback

import pandera.polars  # noqa: F401
import pyarrow.parquet  # noqa: F401
import s3fs  # noqa: F401

import sensorlake.api


def work(folder, verb):
    lake = sensorlake.open(folder)
    if verb == "run":
        lake.run()
    else:
        lake.compact(force=True)
        lake.expire()


if __name__ == "__main__":
    for line in sys.stdin:
        verb, os.environ["SENSORLAKE_NOW"] = line.split()
        if child := os.fork():
            print(child, flush=True)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        try:
            work(sys.argv[1], verb)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
