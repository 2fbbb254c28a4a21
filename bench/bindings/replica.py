"""A replica of bulk.go, with the arguments of replica.c."""

import sys
import time

import numpy as np

import collage


def main(join: str, size: str, transfers: str, directory: str) -> None:
    contents = [np.fromfile(f"{directory}/{i}", np.uint8, int(size)) for i in range(2)]
    with collage.Node(join=join, no_shared_memory=True) as node:
        replica = node.map("value")
        for i in range(int(transfers)):
            print("true", flush=True)
            replica.sync()
            array = replica.value["Data"]
            print(time.time_ns(), flush=True)
            input()
            if not np.array_equal(array, contents[i % 2]):
                sys.exit("wrong bytes")
        print("true", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
