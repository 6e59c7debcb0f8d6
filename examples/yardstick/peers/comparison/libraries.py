"""Installing the other libraries, building the programs against each, and running them."""
import os
import subprocess
import time
from pathlib import Path

PEERS_DIRECTORY = Path(__file__).resolve().parent.parent
ROOT = PEERS_DIRECTORY.parents[2]
CACHE = Path(os.environ.get("RMPI_PEERS", Path.home() / ".cache" / "rmpi-peers"))
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
PACKAGES = {"mpich": "mpich=5", "openmpi": "openmpi=5", "intel": "impi_rt"}
FLAGS = {"mpich": ["-iface", "lo"], "openmpi": ["--oversubscribe", "--mca", "btl", "self,sm"], "intel": []}
# The flags that give each rank a core, and those that let its threads use all.
BINDING = {"mpich": (["-bind-to", "core"], []), "openmpi": ([], ["--bind-to", "none"]),
           "intel": ([], ["-genv", "I_MPI_PIN", "0"])}
NEAR_NS = 150  # a faster hand-off means that the two cores share a cache
PATIENCE_SECONDS = 300


class Failure(Exception):
    """A program has failed, or its results are wrong."""


def install(name, package):
    """Return the prefix of a package from conda-forge."""
    prefix = CACHE / name
    if not (prefix / "bin").exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package], check=True)
    return prefix


def compile_c(source, program, *flags):
    source, program = PEERS_DIRECTORY / f"{source}.c", TARGET / "peers" / program
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        program.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["gcc", "-O2", "-w", "-pthread", "-o", program, source, *flags], check=True)


def build_peers(programs):
    compile_c("floor", "floor")
    for name, package in PACKAGES.items():
        lib = install(name, package) / "lib"
        headers = CACHE / ("mpich" if name == "intel" else name) / "include"  # Intel MPI has MPICH's ABI
        for program in programs:
            compile_c(program, f"{program}-{name}", f"-I{headers}", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lmpi",
                      "-lm", "-Wl,--allow-shlib-undefined")


def build(programs):
    """Build the C programs of these names, and their twins."""
    features = ["--features", "yardstick/wide"] if "wide" in programs else []
    subprocess.run(["cargo", "build", "-q", "--release", "-p", "rmpirun", "-p", "yardstick", *features],
                   cwd=ROOT, check=True)
    build_peers(programs)


def launcher(library, suite):
    """The command that starts the suite's program, and its environment."""
    ranks = ["-n", str(suite.ranks)]
    if library == "rmpi":
        program = "wide" if suite.program == "wide" else "yardstick"
        return [TARGET / "release" / "rmpirun", *ranks, TARGET / "release" / program], os.environ
    prefix = CACHE / library
    env = dict(os.environ, PATH=f"{prefix}/bin:{os.environ['PATH']}", UCX_TLS="self,sm",
               OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", OMPI_MCA_osc_rdma_max_attach="1024",
               I_MPI_ROOT=str(prefix), I_MPI_FABRICS="shm", I_MPI_HYDRA_IFACE="lo")
    flags = FLAGS[library] + BINDING[library][suite.has_threads]
    return [prefix / "bin" / "mpiexec", *flags, *ranks, TARGET / "peers" / f"{suite.program}-{library}"], env


def run(library, suite, name_filter):
    """Return the nanoseconds and the digests of the cases whose names contain the filter, by (name, bytes)."""
    command, env = launcher(library, suite)
    is_launch = name_filter == "launch"  # the argument `none` only starts, meets at a barrier and finishes
    started = time.perf_counter_ns()
    done = subprocess.run([*command, "none" if is_launch else name_filter], env=env, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_SECONDS)
    times, digests = {("launch", 0): time.perf_counter_ns() - started} if is_launch else {}, {}
    if done.returncode:
        raise Failure(f"{library} failed:\n{done.stdout[-200:]}{done.stderr[-2000:]}")
    for line in done.stdout.splitlines():
        match line.split("\t"):
            case ["digest", name, size, digest]:
                digests[name, int(size)] = digest
            case [name, size, nanoseconds] if size.isdigit():
                times[name, int(size)] = float(nanoseconds)
    return times, digests


def placement():
    """Whether the first two cores share a cache just now."""
    handoff = float(subprocess.check_output([TARGET / "peers" / "floor", "handoff"]).split()[2])
    return "near" if handoff < NEAR_NS else "far"


def run_with_matplotlib(module):
    python = install("plots", "matplotlib-base") / "bin" / "python"
    subprocess.run([python, "-B", "-m", module], cwd=PEERS_DIRECTORY, check=True)
