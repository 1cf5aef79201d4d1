"""What Spark runs on this machine to start its Python workers."""

import sys

if __name__ == "__main__":
    # Spark puts its own zip first, which every worker would have to compile anew.
    sys.path.sort(key=lambda path: path.endswith((".zip", ".jar")))
    from pyspark import daemon

    daemon.manager()
